"""`scrapy dist run`: what a pool yields, in both modes."""

import csv
import json
import os
import shutil
import signal
import sqlite3
import threading
from collections import Counter
from contextlib import closing

import pytest

from tests.support.fleet import ROOT, read_lines
from tests.support.judge import bag, each_once, paths
from tests.support.pools import expect_exit, noted, start_pool, wait_for_workers
from tests.support.site import Page, tree
from tests.support.waiting import wait_for


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_parents_file_equals_plain_scrapys_although_a_worker_is_killed(fleet, site):
    pages, stuck = tree(200), threading.Event()

    def route(hit):
        page = Page("a file") if hit.path.endswith(".txt") else pages(hit)
        page.until = stuck if len(site.log) > 60 else None
        return page

    site.route = route
    stuck.set()
    plain = fleet.start("pool_products", "-O", "plain.csv", env={"PLAIN": "1"}, FILES_STORE="one")
    fleet.expect("finished", plain)
    site.take_log()
    (fleet.directory / "events.txt").unlink()

    stuck.clear()
    site.open.clear()
    # With this timeout, the crawl ends in time only if the pool reports the death.
    options = {"FILES_STORE": "two", "DIST_WORKER_TIMEOUT": 600}
    pool = start_pool(fleet, "pool_products", "-n", 2, "-O", "items.csv", **options)
    wait_for_workers(fleet, "pool_products", 2)
    pool.wait_for_log("queued, 2 workers\n")
    site.open.set()
    fleet.wait_for_hits(64)
    os.kill(noted(fleet, "worker")[0], signal.SIGKILL)
    wait_for(lambda: len(noted(fleet, "early")) == 3)
    stuck.set()
    summary = expect_exit(pool, 0)

    rows = read_csv(fleet.directory / "items.csv")
    assert len(rows) == 198
    assert bag(rows) == bag(read_csv(fleet.directory / "plain.csv"))
    assert summary.startswith("Finished after ")
    assert summary.endswith("198 items, 1 failed, 2 workers, 1 restart.")
    assert "\x1b" not in pool.log

    assert noted(fleet, "sqlite") == [pool.popen.pid]
    assert sorted(noted(fleet, "early")) == sorted(noted(fleet, "worker"))
    assert len(list((fleet.directory / "two").rglob("*.txt"))) == 1
    with closing(sqlite3.connect(fleet.directory / f"{pool.name}.sqlite")) as db:
        types = Counter(types for (types,) in db.execute("SELECT types FROM items"))
    assert types == {"Product Decimal datetime tuple": 198}
    stats = fleet.status("pool_products").stats
    assert (stats["item_scraped_count"], stats["item_dropped_count"]) == (198, 1)
    [failure] = fleet.failures("pool_products")
    assert (failure.reason, failure.url) == ("pipeline", f"{site.url}/8")


def test_workers_run_their_own_pipelines_with_handles_from_the_hook(fleet, site):
    site.route = tree(200, delay=0.02)
    site.open.clear()
    pool = start_pool(fleet, "pool_handles", "-n", 2, "--pipelines", "workers", "-o", "all.jl")
    wait_for_workers(fleet, "pool_handles", 2)
    site.open.set()
    assert expect_exit(pool, 0).endswith("200 pages, 200 items, 0 failed, 2 workers.")
    workers = noted(fleet, "worker")
    assert len(workers) == 2
    assert sorted(noted(fleet, "closed")) == sorted(workers)
    written = [(fleet.directory / f"handle-{pid}.txt").read_text().split() for pid in workers]
    assert all(written)
    assert Counter(written[0] + written[1]) == each_once(200) == site.counts()
    assert paths(read_lines(fleet.directory / "all.jl")) == each_once(200)
    assert "Traceback" not in pool.log


def test_a_pool_shares_a_crawl_with_a_worker_from_elsewhere(fleet, site):
    site.route = tree(200, delay=0.02)
    site.open.clear()
    pipelines = {"scrapy_dist.pipelines.RedisPipeline": 1}
    pool = start_pool(fleet, "pool_idle", "-n", 1, "-O", "pool.json", ITEM_PIPELINES=pipelines)
    other = fleet.start("pool_idle", ITEM_PIPELINES=pipelines)
    wait_for_workers(fleet, "pool_idle", 2)
    site.open.set()
    expect_exit(pool, 0)
    fleet.expect("finished", other)
    ours, theirs = json.loads((fleet.directory / "pool.json").read_text()), fleet.items()
    assert ours
    assert theirs
    expected = each_once(200) + Counter(["start", "/1000"])
    assert paths(ours + theirs) == expected == paths(fleet.stored_items("pool_idle"))
    assert not fleet.redis.client.keys("*handoff*") + fleet.redis.client.keys("*pools")


SCRIPT = """
import json, os, scrapy
from scrapy_dist import pool
from scrapy_dist.errors import DistError

class Page(scrapy.Item):
    number = scrapy.Field()

class Collect:
    items = []
    def process_item(self, item):
        self.items.append(item)
        return item

class Pages(scrapy.Spider):
    name = "pages"
    def parse(self, response):
        number = int(response.url.rpartition("/")[2])
        yield Page(number=response.selector if number == 5 else number)
        yield from response.follow_all(css="a")

if __name__ == "__main__":
    settings = {"REDIS_URL": os.environ["URL"], "ITEM_PIPELINES": {Collect: 1}}
    settings["ADDONS"] = {}  # A pool brings the add-on along.
    arguments = {"start_urls": [os.environ["SITE_URL"] + "/0"]}
    result = pool.run(Pages, 1, arguments=arguments, settings=settings, progress=False)
    try:
        pool.run(Pages, 1, settings={"TWISTED_REACTOR_ENABLED": True})
    except DistError as error:
        again = str(error)
    numbers = sorted(item["number"] for item in Collect.items if type(item) is Page)
    facts = [result.ok, result.reason, result.problem, result.stats["response_received_count"]]
    with open("result.json", "w") as file:
        json.dump([facts, numbers, again], file)
"""


def test_the_function_runs_a_scripts_spider_and_reports_an_item_that_cannot_travel(fleet, site):
    (fleet.directory / "script.py").write_text(SCRIPT)
    script = fleet.python("script.py", env={"URL": fleet.redis.url, "TEST_REACTOR": ""})
    assert script.wait() == 0, script.log
    facts, numbers, again = json.loads((fleet.directory / "result.json").read_text())
    assert facts == [False, "finished", "items that could not reach the parent: 1", 200]
    assert numbers == [number for number in range(200) if number != 5]
    assert "once in a process" in again
    [failure] = fleet.failures("pages")
    assert (failure.url, failure.retryable) == (f"{site.url}/5", True)
    assert "['number'] is of type scrapy.selector" in failure.error
    assert "DIST_TYPES" in script.log


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tree", "-n", "0"], "number of workers must be 1 to"),
        (["nothing"], "no spider 'nothing'"),
        (["tree", "--pipelines", "workers", "-O", "items.csv"], "%(dist_worker)s"),
        (["tree", "-s", "SCHEDULER=scrapy.core.scheduler.Scheduler"], "Remove that setting"),
    ],
)
def test_bad_input_is_refused_before_a_run_begins(fleet, site, arguments, cause):
    done = fleet.command("dist", "run", *arguments)
    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert (fleet.status("tree").state, site.log) == ("new", [])


def test_the_demo_crawls_its_shop_on_the_embedded_server(fleet):
    project = fleet.directory / "example"
    shutil.copytree(ROOT / "example_project", project, ignore=shutil.ignore_patterns(".scrapy"))
    demo = fleet.python(project / "demo.py", "-n", 2, "--books", 100, start_new_session=True)
    expect_exit(demo, 0)
    assert "has 100 of the shop's 100 books" in demo.log
    assert "104 pages, 0 of them more than once" in demo.log
    assert "ready to exit" in (project / ".scrapy/dist/server.log").read_text()
