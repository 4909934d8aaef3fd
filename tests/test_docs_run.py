"""Runs the manual's examples in a project, with our own Redis and site in place of its hosts."""

import json
import re
import signal
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.support.manual import Example, all_examples, examples_in
from tests.support.reader import BOOKS, URLS, Reader, succeeded
from tests.support.redis_server import free_port
from tests.support.waiting import wait_for

# The first pattern that matches "<kind> <text>" names the function below that runs the example.
RUNNERS = {
    r"command scrapy (crawl|dist run) books\b": "crawl",
    r"command scrapy dist fetch urls\.txt": "fetch",
    r"command scrapy dist fetch --join": "join",
    r"command (.*\| )?scrapy dist seed books\b": "seed",
    r"command redis-cli [lr]push books:start_urls": "seed",
    r"command scrapy dist web(?!.* --host)": "dashboard",
    r"command scrapy dist (?!web|migrate|fetch)": "operate",
    r"command .* sed .*scrapy_redis": "rename",
    r"spider ": "spider",
    r"program ": "program",
    r'json \{"url"': "json_seed",
    r'json \{"line"': "json_result",
}
NOT_RUN_HERE = {
    r"settings ": "test_docs_load.py loads them, and the README's set up every project here",
    r"command scrapy dist (web|migrate)": "test_docs_load.py parses them",
    r"command (python -m benchmarks\.|scripts/)": "test_docs_load.py checks them",
    r"command pip install": "scripts/check-install does that",
    r"command (ssh|curl) ": "they reach other hosts",
    r"(text|yaml|ini|mermaid|) ": "they are not programs",
}


def runner_of(example):
    line = f"{example.kind} {example.text}"
    for pattern, name in (RUNNERS | dict.fromkeys(NOT_RUN_HERE)).items():
        if re.match(pattern, line):
            return name
    return "unknown"


EXAMPLES = [each for each in all_examples() if runner_of(each)]


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_example(example, fleet):
    globals()[runner_of(example)](Reader(fleet), example)


@pytest.mark.parametrize(
    "block", ["console\n$ make books", "python\ndef parse(self): ...", "ruby\nputs 1"]
)
def test_a_block_that_nothing_runs_is_noticed(block):
    [example] = examples_in("new.md", f"Text.\n\n```{block}\n```\n")
    with pytest.raises(AssertionError, match="Nothing runs"):
        globals()[runner_of(example)](None, example)


def unknown(reader, example):
    raise AssertionError(f"Nothing runs this example of {example.page}:\n{example.text}")


def crawl(reader, example):
    site, process = reader.fleet.site, reader.start(example.text)
    if re.search("keep.alive", example.text, re.IGNORECASE):
        wait_for(lambda: len(site.log) > BOOKS or not process.running)
        process.signal(signal.SIGTERM)
    succeeded(process)
    assert len(site.counts()) == len(site.log) == BOOKS + 1
    assert_feeds_are_complete(reader, example)


def fetch(reader, example):
    assert f"Fetched {len(URLS)}" in reader.run(example.text)
    results = reader.fleet.read("out.jl")
    assert [(each["url"], each["status"]) for each in results] == [
        (reader.local(url), 200) for url in URLS
    ]


def join(reader, example):
    fleet, job = reader.fleet, example.words[example.words.index("--join") + 1]
    fleet.site.open.clear()
    owner = reader.start(f"scrapy dist fetch urls.txt -s DIST_JOB={job}")
    helper = reader.start(example.text)
    wait_for(lambda: fleet.status("dist-fetch", DIST_JOB=job).workers == 2 or not helper.running)
    fleet.site.open.set()
    succeeded(owner)
    assert "The fetch is over" in succeeded(helper)


def seed(reader, example):
    client = reader.fleet.redis.client
    if example.words[0] == "redis-cli":  # That program need not be installed.
        client.execute_command(*map(reader.local, example.words[1:]))
    else:
        reader.run(example.text)
    seeds = {each.decode() for each in client.lrange("books:start_urls", 0, -1)}
    named = [word for word in example.words if "://" in word]
    listed = [url for url in URLS if "grep" not in example.text or "/book/" in url]
    assert seeds == set(map(reader.local, named or listed))


def start_waiting_crawl(reader):
    pipelines = json.dumps({"scrapy_dist.pipelines.RedisPipeline": 1})
    worker = reader.start(
        f"scrapy crawl books -s DIST_KEEP_ALIVE=1 -s 'ITEM_PIPELINES={pipelines}'"
    )
    wait_for(lambda: len(reader.fleet.stored_items("books")) > BOOKS or not worker.running)


def assert_feeds_are_complete(reader, example):
    for feed in re.findall(r" -[oO] '?([^ ']+)", example.text):
        [path] = reader.directory.glob(feed.replace("%(dist_worker)s", "*"))
        assert path.read_text().count(reader.fleet.site.url) == BOOKS + 1


def operate(reader, example):
    start_waiting_crawl(reader)
    assert reader.run(example.text)
    assert_feeds_are_complete(reader, example)


def dashboard(reader, example):
    port = free_port()
    server = reader.start(f"{example.text} --port {port}")
    start_waiting_crawl(reader)
    server.wait_for_log("The dashboard is at")
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as browser:
        browser.request("GET", "/metrics")
        assert b'"books"' in browser.getresponse().read()


def rename(reader, example):
    settings = reader.directory / "settings.py"
    with settings.open("a") as file:
        file.write('ADDONS = {}\nSCHEDULER = "scrapy_redis.scheduler.Scheduler"\n')
    reader.run(example.text)
    assert "starts a new run" in reader.run("scrapy crawl books")


def spider(reader, example):
    reader.write("spiders.py", example.text)
    own_format = "make_request_from_data" in example.text
    data = "9780000000002" if own_format else reader.local("https://example.com/shelf")
    reader.fleet.redis.client.rpush("books:start_urls", data)
    reader.run("scrapy dist run books -n 1 --elastic -s MAX_IDLE_TIME_BEFORE_CLOSE=0.1")
    assert reader.fleet.site.log[0].path.endswith(data.rpartition("/")[2])


def program(reader, example):
    succeeded(reader.fleet.python(reader.write("program.py", example.text)))
    assert len(reader.fleet.site.log) >= len(URLS)


def json_seed(reader, example):
    reader.fleet.redis.client.rpush("books:start_urls", reader.local(example.text))
    reader.run("scrapy crawl books -o items.jl")
    assert json.loads(example.text)["meta"] in reader.fleet.read("items.jl")


def json_result(reader, example):
    fetch(reader, Example("", "command", "scrapy dist fetch urls.txt -o out.jl"))
    real, shown = reader.fleet.read("out.jl")[0], json.loads(example.text)
    assert [(name, type(value)) for name, value in shown.items()] == [
        (name, type(value)) for name, value in real.items()
    ]
