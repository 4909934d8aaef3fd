"""The life of a run: how it ends, what the next one keeps, and who may join it."""

import json
import signal
import threading
from collections import Counter

import pytest
from scrapy.settings import default_settings

from tests.support.fleet import read_lines
from tests.support.judge import each_once, paths
from tests.support.site import Page, links, tree
from tests.support.waiting import wait_for


@pytest.fixture
def stuck(site):
    """A site whose second page waits for this event."""
    event = threading.Event()
    site.route = lambda hit: links("/1") if hit.path == "/0" else links(until=event)
    return event


def refused(worker, *words):
    assert worker.wait(10) == 1, worker.log
    (message,) = [line for line in worker.log.splitlines() if "CRITICAL" in line]
    assert all(word in message for word in words), message
    return message


def test_the_next_run_starts_afresh_unless_told_to_persist(fleet, site):
    site.route = tree(10)
    pipeline = {"ITEM_PIPELINES": {"scrapy_dist.pipelines.RedisPipeline": 1}}
    for _ in range(2):
        fleet.crawl(1, "tree", **pipeline)
        assert Counter(hit.path for hit in site.take_log()) == each_once(10)
    assert len(fleet.stored_items("tree")) == 20
    assert fleet.status("tree").stats["item_scraped_count"] == 10
    fleet.crawl(1, "tree", SCHEDULER_PERSIST=True)
    assert site.counts() == {"/0": 1}


def test_flush_on_start_acts_only_on_a_crawl_without_workers(fleet, site, stuck):
    first = fleet.start("tree", SCHEDULER_FLUSH_ON_START=True, DIST_WORKER_TIMEOUT=2)
    fleet.wait_for_hits(2)
    second = fleet.start("tree", SCHEDULER_FLUSH_ON_START=True, DIST_WORKER_TIMEOUT=2)
    second.wait_for_log("joins the run")
    first.kill(), second.kill()
    wait_for(lambda: fleet.status("tree").state == "interrupted")
    stuck.set()
    fleet.crawl(1, "tree", SCHEDULER_FLUSH_ON_START=True)
    assert site.counts() == {"/0": 2, "/1": 2}


def test_a_named_job_is_a_crawl_of_its_own_and_stays_finished(fleet, site):
    site.route = tree(5)
    pipeline = {"ITEM_PIPELINES": {"scrapy_dist.pipelines.RedisPipeline": 1}}
    jobs = [fleet.start("tree", DIST_JOB=job, **pipeline) for job in "ab"]
    fleet.expect("finished", *jobs)
    (again,) = fleet.crawl(1, "tree", DIST_JOB="a")
    assert "set another DIST_JOB" in again.log
    assert site.counts() == each_once(5) + each_once(5)
    assert paths(fleet.stored_items("tree:a")) == each_once(5)
    assert fleet.redis.client.hget("tree:b:stats", "item_scraped_count") == b"5"


def test_a_worker_that_started_before_the_run_ended_exits_with_it(fleet, site, stuck):
    first = fleet.start("tree")
    late = fleet.start("tree")
    late.signal(signal.SIGSTOP)
    stuck.set()
    fleet.expect("finished", first)
    late.signal(signal.SIGCONT)
    fleet.expect("finished", late)
    assert "ended while this worker was starting" in late.log
    assert site.counts() == each_once(2)


def test_workers_that_do_not_belong_to_the_run_are_refused(fleet, site, stuck):
    first = fleet.start("tree", args={"token": "s3cret", "_job": "1"})
    fleet.wait_for_hits(2)
    other_arguments = fleet.start("tree", args={"token": "other"})
    other_project = fleet.start("tree", args={"token": "s3cret"}, BOT_NAME="shop")
    same = fleet.start("tree", args={"token": "s3cret", "_job": "2"})
    refused(other_arguments, "'token'", "DIST_JOB")
    refused(other_project, "'shop'", "DIST_PREFIX")
    same.wait_for_log("joins the run")
    assert b"s3cret" not in b"".join(fleet.redis.client.hvals("dist:{tree:0}:meta"))
    stuck.set()
    fleet.expect("finished", first, same)


def test_a_feed_that_would_lose_items_is_refused(fleet, site, stuck):
    old = fleet.directory / "old.jl"
    old.write_text('{"kept": true}\n')
    first = fleet.start("tree", "-O", "mine.json")
    fleet.wait_for_hits(2)
    overwrites = fleet.start("tree", "-O", "old.jl")
    (fleet.directory / "older.jl").touch()
    skips = fleet.start("tree", "-o", "older.jl", FEED_MODE="create")
    collides = fleet.start("tree", "-O", "mine.json")
    own = fleet.start("tree", "-O", "own-%(dist_worker)s.jl")
    own.wait_for_log("joins the run")
    refused(overwrites, "overwrite", "%(dist_worker)s")
    if hasattr(default_settings, "FEED_MODE"):
        refused(skips, "'create'", "FEED_MODE=append")
    refused(collides, "Another worker on this machine")
    stuck.set()
    fleet.expect("finished", first, own)
    assert read_lines(old) == [{"kept": True}]
    assert paths(json.loads((fleet.directory / "mine.json").read_text())) == each_once(2)
    assert len(list(fleet.directory.glob("own-*.jl"))) == 1


def test_close_spider_ends_the_run_for_all(fleet, site):
    site.route = tree(5000, delay=0.02)
    fleet.crawl(3, "closing", reason="enough")
    assert len(site.log) < 1000
    status = fleet.status("closing")
    assert (status.state, status.reason, status.in_flight) == ("closed", "enough", 0)


def test_page_limit_is_counted_over_the_fleet(fleet, site):
    site.route = tree(5000, delay=0.1)
    fleet.crawl(3, "tree", reason="closespider_pagecount", CLOSESPIDER_PAGECOUNT=100)
    assert 100 <= len(site.log) < 150


def test_a_worker_without_items_does_not_time_out_while_others_scrape(fleet, site):
    site.route = lambda hit: links(f"/{min(int(hit.path[1:]) + 1, 20)}", delay=0.2)
    fleet.crawl(3, "tree", CLOSESPIDER_TIMEOUT_NO_ITEM=3)
    assert site.counts() == each_once(21)


def test_a_run_times_out_when_no_worker_scrapes(fleet, site):
    fleet.crawl(2, "seeded", reason="closespider_timeout_no_item", CLOSESPIDER_TIMEOUT_NO_ITEM=2)
    assert fleet.status("seeded").reason == "closespider_timeout_no_item"


def test_a_memory_limit_stops_one_worker(fleet, site, stuck):
    first = fleet.start("tree")
    fleet.wait_for_hits(2)
    small = fleet.start("tree", MEMUSAGE_LIMIT_MB=1)
    fleet.expect("memusage_exceeded", small)
    stuck.set()
    fleet.expect("finished", first)


def test_robots_txt_denial_is_judged_for_the_fleet(fleet, site):
    site.route = lambda hit: Page("User-agent: *\nDisallow: /", type="text/plain")
    plain = fleet.start("tree", env={"PLAIN": "1"}, ROBOTSTXT_OBEY=True)
    plain.wait()
    fleet.crawl(3, "tree", reason=plain.reason, ROBOTSTXT_OBEY=True)
    assert set(site.counts()) == {"/robots.txt"}


def test_a_denied_start_request_does_not_stop_a_fleet_that_crawled_another(fleet, site):
    robots = Page("User-agent: *\nDisallow: /denied", type="text/plain")
    site.route = lambda hit: robots if hit.path == "/robots.txt" else links()
    fleet.crawl(3, "half_denied", ROBOTSTXT_OBEY=True, CONCURRENT_REQUESTS=1)
    assert paths(fleet.items()) == {"/0": 1}
