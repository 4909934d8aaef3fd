"""Real `scrapy` processes on the spiders of tests/project."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from scrapy.settings import Settings

from scrapy_dist.config import read_config
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.failures import read_failures
from scrapy_dist.store.status import read_status
from tests.support.waiting import wait_for

JOINED = "Crawled 0 pages"  # Logged once the scheduler is open.
ROOT = Path(__file__).parents[2]


def _options(flag, values):
    texts = {k: json.dumps(v) if isinstance(v, dict) else v for k, v in values.items()}
    return [part for name, text in texts.items() for part in (flag, f"{name}={text}")]


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@dataclass
class Process:
    name: str  # Also its User-Agent.
    popen: subprocess.Popen
    log_path: Path

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def running(self):
        return self.popen.poll() is None

    @property
    def reason(self):
        return self.log.rpartition("Spider closed (")[2].partition(")")[0]

    def signal(self, number):
        self.popen.send_signal(number)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def wait(self, timeout=60):
        return self.popen.wait(timeout)

    def wait_for_log(self, text, timeout=40):
        wait_for(lambda: text in self.log, timeout, f"{text!r} in the log of {self.name}")


class Fleet:
    def __init__(self, directory, redis, site, settings_module="tests.project.settings"):
        self.directory = Path(directory)
        self.redis = redis
        self.site = site
        self.settings = {"REDIS_URL": redis.url} if redis else {}
        self.processes = []
        self.env = {
            **os.environ,
            "PYTHONPATH": str(ROOT),
            "SCRAPY_SETTINGS_MODULE": settings_module,
            "SITE_URL": site.url,
            "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": "",
            "TLDEXTRACT_CACHE": "",
        }

    def python(self, *arguments, env=None, **options):
        name = f"w{len(self.processes) + 1}"
        log_path = self.directory / f"{name}.log"
        env = {**self.env, "WORKER_NAME": name, **(env or {})}
        with log_path.open("w") as log:
            options = {"stdout": log, "stderr": log, "stdin": subprocess.DEVNULL, **options}
            popen = subprocess.Popen(
                [sys.executable, *map(str, arguments)], cwd=self.directory, env=env, **options
            )
        self.processes.append(Process(name, popen, log_path))
        return self.processes[-1]

    def start(self, spider, *extra, args=None, env=None, **settings):
        """One worker. Its items go to a file that `items` reads, unless `extra` says otherwise."""
        extra = extra or ("-o", f"items-w{len(self.processes) + 1}.jl")
        options = [*_options("-s", self.settings | settings), *_options("-a", args or {})]
        return self.python("-m", "scrapy", "crawl", spider, *options, *extra, env=env)

    def start_many(self, count, spider, *extra, **options):
        """The site answers only once all of them have joined, so that each takes part."""
        self.site.open.clear()
        workers = [self.start(spider, *extra, **options) for _ in range(count)]
        for worker in workers:
            wait_for(lambda w=worker: JOINED in w.log or not w.running)
        self.site.open.set()
        return workers

    def crawl(self, count, spider, *extra, reason="finished", **options):
        workers = self.start_many(count, spider, *extra, **options)
        self.expect(reason, *workers)
        return workers

    def expect(self, reason, *workers, timeout=60):
        for worker in workers:
            worker.wait(timeout)
            assert worker.reason == reason, worker.log
            # A spider's own errors pass through some of our frames, but must not start there.
            frames = [part.partition("\n\n")[0] for part in worker.log.split("Traceback ")[1:]]
            for frame in frames:
                assert "/scrapy_dist/" not in frame.rpartition('  File "')[2][:200], worker.log

    def plain(self, spider, reason="finished", **options):
        """Runs it under plain Scrapy. Returns what the site saw and the items."""
        name = f"plain-{len(self.processes)}.jl"
        self.expect(reason, self.start(spider, "-o", name, env={"PLAIN": "1"}, **options))
        return self.site.take_log(), read_lines(self.directory / name)

    def command(self, *arguments, input=None, **settings):
        """Runs `scrapy <arguments>` to its end."""
        options = _options("-s", self.settings | settings)
        return subprocess.run(
            [sys.executable, "-m", "scrapy", *map(str, arguments), *options],
            cwd=self.directory,
            env=self.env,
            input=input,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def read(self, name):
        return read_lines(self.directory / name)

    def items(self):
        return [item for path in self.directory.glob("items-*.jl") for item in read_lines(path)]

    def stored_items(self, spider):
        return [json.loads(item) for item in self.redis.client.lrange(f"{spider}:items", 0, -1)]

    def store(self, spider, **settings):
        return Store(self.redis.client, read_config(Settings(settings), spider).keys)

    def status(self, spider, **settings):
        return read_status(self.store(spider, **settings))

    def failures(self, spider):
        return list(read_failures(self.store(spider)))

    def wait_for_hits(self, count):
        wait_for(lambda: len(self.site.log) >= count, what=f"{count} requests")

    def wait_until_idle(self, spider, workers):
        def idle():
            status = self.status(spider)
            return status.state == "idle" and status.workers == workers

        wait_for(idle, what="the fleet to be idle")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
