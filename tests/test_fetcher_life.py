"""A fetch stays bounded, outlives faults, and leaves nothing behind."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from scrapy_dist import Fetcher
from scrapy_dist.embedded.server import runtime_directory
from scrapy_dist.errors import DistError
from scrapy_dist.fetcher import ordering
from tests.support.fetching import children, is_alive, outcomes, worker_of
from tests.support.site import Page, Site
from tests.support.waiting import wait_for

# No `if __name__ == "__main__"`.
SCRIPT = """
import json, sys
from scrapy_dist import Fetcher
fetcher = Fetcher(settings=json.loads(sys.argv[2]))
fetcher.register(sys.argv[1])
results = fetcher.stream()
print(next(results).body)
"""


class Deadly:
    def process_request(self, request):
        if request.url.endswith("/deadly"):
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture
def site():
    def route(hit):
        if hit.path == "/megabyte":
            return Page(bytes(2**20), until=site.release)
        return Page("held", until=site.release) if hit.path == "/held" else outcomes(hit)

    with Site(route) as site:
        site.release = threading.Event()
        yield site


@pytest.fixture
def script(fleet):
    (fleet.directory / "script.py").write_text(SCRIPT)
    settings = f'{{"REDIS_URL": "{fleet.redis.url}", "DIST_WORKER_TIMEOUT": 1}}'
    return lambda path, shared: fleet.python(
        "script.py", fleet.site.url + path, settings if shared else "{}"
    )


def test_an_endless_stream_is_read_as_needed_and_can_be_abandoned(site, redis, monkeypatch):
    monkeypatch.setattr(ordering, "WINDOW", 20)
    read = count()
    urls = (f"{site.url}/ok/{number}" for number in read)
    fetcher = Fetcher(concurrency=4, settings={"REDIS_URL": redis.url})
    fetcher.register(f"{site.url}/held")
    results = fetcher.stream(urls)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(next, results)
        try:
            # Others go on past a slow one, and wait for their turn outside Redis.
            wait_for(lambda: len(site.log) >= 400)
            wait_for(lambda: not redis.client.keys("*:items") + redis.client.keys("*:start_urls"))
        finally:
            site.release.set()
        assert first.result().body == b"held"
    assert len(site.log) == 400
    assert [next(results).text for _ in range(500)] == [str(number) for number in range(500)]
    assert next(read) <= 520

    worker = worker_of(os.getpid())
    assert is_alive(worker)
    del results
    assert not is_alive(worker)
    assert redis.client.keys() == []


def test_workers_wait_while_the_owner_takes_no_results(fleet, redis, site):
    code = (
        f"import scrapy_dist; fetcher = scrapy_dist.Fetcher(4, settings={fleet.settings});"
        f"print(sum(len(each.body) for each in fetcher.stream(['{site.url}/megabyte'] * 80)))"
    )
    owner = fleet.python("-c", code)
    wait_for(lambda: len(site.log) == 4)
    owner.signal(signal.SIGSTOP)
    site.release.set()
    [job] = redis.client.smembers("dist:fetches")

    def is_paused():
        status = fleet.status("dist-fetch", DIST_JOB=job.decode())
        return len(site.log) >= 16 and not status.in_flight

    wait_for(is_paused)
    assert len(site.log) < 30
    owner.signal(signal.SIGCONT)
    assert (owner.wait(), owner.log) == (0, f"{80 * 2**20}\n")


def test_the_keys_of_a_project_are_not_touched(site, redis):
    names = ("REDIS_ITEMS", "REDIS_START_URLS", "STATS", "SCHEDULER_DUPEFILTER", "SCHEDULER_QUEUE")
    settings = {f"{name}_KEY": f"project:{name}" for name in names}
    redis.client.mset(dict.fromkeys(settings.values(), "theirs"))
    results = Fetcher(settings={**settings, "REDIS_URL": redis.url}).stream([f"{site.url}/ok/a"])
    assert next(results).text == "a"
    assert not redis.client.keys("dist*project*")
    results.close()
    assert redis.client.mget(redis.client.keys()) == [b"theirs"] * len(names)


def test_a_script_that_ends_in_mid_stream_leaves_nothing(script, redis, site):
    process = script("/ok/once", shared=True)
    assert (process.wait(), process.log) == (0, "b'once'\n")
    assert len(site.log) == 1
    assert redis.client.keys() == []


@pytest.mark.parametrize("shared", [True, False])
def test_a_killed_caller_leaves_nothing(script, redis, site, shared):
    process = script("/held", shared)
    wait_for(lambda: site.log)
    started = children(process.popen.pid)
    servers = [server for keeper in started for server in children(keeper)]
    directories = [os.readlink(f"/proc/{server}/cwd") for server in servers]
    assert [os.path.dirname(each) for each in directories] == [str(runtime_directory())] * (
        not shared
    )
    process.kill()
    wait_for(lambda: not any(map(is_alive, started + servers)), what="its processes to end")
    assert redis.client.keys() == []
    assert not any(map(os.path.exists, directories))


def test_the_next_fetch_sweeps_up_after_a_host_that_died(script, redis, site):
    process = script("/held", shared=True)
    wait_for(lambda: site.log)
    worker = worker_of(process.popen.pid)
    os.kill(worker, signal.SIGSTOP)
    process.signal(signal.SIGSTOP)
    os.kill(worker, signal.SIGKILL)
    process.kill()
    died = redis.client.time()[0]
    wait_for(lambda: redis.client.time()[0] > died + 1, what="its lease to run out")
    assert redis.client.keys()
    assert script("/ok/next", shared=True).wait() == 0
    assert redis.client.keys() == []


def test_results_survive_a_restart_of_redis_that_loses_everything(site, redis):
    urls = [f"{site.url}/ok/0", f"{site.url}/held", f"{site.url}/ok/2"]
    results = Fetcher(settings={"REDIS_URL": redis.url}).stream(urls)
    assert next(results).text == "0"
    wait_for(lambda: "/held" in site.counts())
    redis.kill()
    redis.start()
    site.release.set()
    assert [each.text for each in results] == ["held", "2"]
    assert redis.client.keys() == []


def test_a_redis_that_stays_away_is_an_error(site, redis):
    settings = {"REDIS_URL": redis.url, "DIST_WORKER_TIMEOUT": 1}
    results = Fetcher(settings=settings).stream([f"{site.url}/ok/0", f"{site.url}/held"])
    next(results)
    redis.kill()
    with pytest.raises(DistError, match="Cannot use Redis"):
        next(results)
    assert not worker_of(os.getpid())


def test_a_request_that_kills_workers_gets_an_error_and_the_others_their_pages(site):
    settings = {"DOWNLOADER_MIDDLEWARES": {Deadly: 1}, "DIST_WORKER_TIMEOUT": 1}
    urls = [f"{site.url}/ok/{name}" for name in ("a", "deadly", "b")]
    before, deadly, after = Fetcher(settings=settings).stream(urls)
    assert (before.text, after.text) == ("a", "b")
    assert deadly.error.startswith("Dropped")
