"""Redis and workers break; nothing is lost."""

import json
import shutil
import signal
import threading
from collections import Counter

import pytest
from scrapy.extensions.feedexport import FeedExporter

from benchmarks.chaos import run_chaos
from tests.support.fleet import Fleet
from tests.support.judge import each_once, paths
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay
from tests.support.site import links, tree
from tests.support.waiting import wait_for

WAITS, GOES_ON = "The crawl waits", "The crawl goes on"


@pytest.fixture
def durable(tmp_path, site):
    site.route = tree(400, delay=0.03)
    with (
        RedisServer(tmp_path / "redis", "--appendonly", "yes") as redis,
        Fleet(tmp_path, redis, site) as fleet,
    ):
        yield fleet


def assert_items_exactly_once(fleet, pages):
    stored = Counter((item["path"], item["part"]) for item in fleet.stored_items("unfiltered"))
    assert stored == {(path, part): 1 for path in each_once(pages) for part in (1, 2)}


def test_a_short_run_of_chaos(tmp_path):
    outcome = run_chaos(tmp_path, pages=1000, workers=3, faults=10, seed=1)
    assert sum(outcome.faults.values()) == 10
    assert (outcome.pages_missing, outcome.items_missing, outcome.items_doubled) == (0, 0, 0)
    assert outcome.feed_items_missing == 0


@pytest.mark.parametrize("fault", ["restart", "freeze"])
def test_workers_wait_out_an_outage_longer_than_their_timeout(durable, site, fault):
    workers = durable.start_many(2, "unfiltered", DIST_WORKER_TIMEOUT=3)
    durable.wait_for_hits(80)
    redis = durable.redis
    redis.kill() if fault == "restart" else redis.process.send_signal(signal.SIGSTOP)
    for worker in workers:
        worker.wait_for_log(WAITS)
    threading.Event().wait(4 if fault == "restart" else 0)  # The length of the outage.
    redis.start() if fault == "restart" else redis.process.send_signal(signal.SIGCONT)
    durable.expect("finished", *workers)
    assert site.counts() == each_once(400)
    assert_items_exactly_once(durable, 400)
    assert [(w.log.count(WAITS), w.log.count(GOES_ON)) for w in workers] == [(1, 1), (1, 1)]


def test_lost_replies_count_once(fleet, site):
    with Relay(fleet.redis.port) as relay:
        site.route = tree(300, delay=0.02)
        workers = fleet.start_many(2, "unfiltered", REDIS_URL=relay.url)
        for hits in range(10, 280, 20):
            fleet.wait_for_hits(hits)
            relay.swallow_replies()
        fleet.expect("finished", *workers)
    assert relay.swallowed >= 10
    assert site.counts() == each_once(300)
    assert_items_exactly_once(fleet, 300)
    assert fleet.status("unfiltered").stats["item_scraped_count"] == 600


def test_ctrl_c_works_during_an_outage(durable, site):
    worker = durable.start("unfiltered", DIST_WORKER_TIMEOUT=1)
    durable.wait_for_hits(80)
    durable.redis.kill()
    worker.wait_for_log(WAITS)
    worker.signal(signal.SIGINT)
    durable.expect("shutdown", worker, timeout=20)
    durable.redis.start()
    durable.crawl(1, "unfiltered", DIST_WORKER_TIMEOUT=1)
    assert_items_exactly_once(durable, 400)


@pytest.mark.parametrize("before_start", [False, True], ids=["mid-crawl", "before-start"])
def test_the_crawl_completes_from_an_older_snapshot(fleet, site, before_start):
    site.route = tree(400, delay=0.03)
    redis, gate = fleet.redis, fleet.directory / "gate"
    if not before_start:
        gate.touch()
    workers = fleet.start_many(2, "gated", args={"gate": gate}, DIST_WORKER_TIMEOUT=3)
    fleet.wait_for_hits(0 if before_start else 40)
    redis.client.save()
    gate.touch()
    fleet.wait_for_hits(200)
    redis.kill()
    redis.start()
    fleet.expect("finished", *workers)
    assert set(site.counts()) == set(each_once(400))
    assert paths(fleet.stored_items("gated")) == each_once(400)
    assert all("gone back to an earlier state" in worker.log for worker in workers)


def test_workers_stop_with_an_error_when_redis_comes_back_empty(durable):
    workers = durable.start_many(2, "tree")
    durable.wait_for_hits(50)
    durable.redis.kill()
    shutil.rmtree(durable.redis.directory / "appendonlydir")
    durable.redis.start()
    durable.expect("redis_state_lost", *workers)
    assert all(worker.wait() == 1 and "NOT complete" in worker.log for worker in workers)


def test_the_crawl_pauses_while_redis_is_full(fleet, site):
    site.route = tree(300, delay=0.02)
    workers = fleet.start_many(2, "unfiltered", DIST_WORKER_TIMEOUT=2)
    fleet.wait_for_hits(50)
    fleet.redis.client.config_set("maxmemory", 1)
    for worker in workers:
        worker.wait_for_log("is full")
    threading.Event().wait(3)  # Longer than the timeout.
    assert fleet.status("unfiltered").workers == 2
    fleet.redis.client.config_set("maxmemory", 0)
    fleet.expect("finished", *workers)
    assert site.counts() == each_once(300)
    assert_items_exactly_once(fleet, 300)


def test_an_items_key_of_the_wrong_type_pauses_the_crawl(fleet, site):
    fleet.redis.client.set("unfiltered:items", "in the way")
    worker = fleet.start("unfiltered")
    worker.wait_for_log("unfiltered:items is a string and must be a list")
    fleet.redis.client.delete("unfiltered:items")
    fleet.expect("finished", worker)
    assert_items_exactly_once(fleet, 200)


def test_a_frozen_worker_rejoins_and_corrupts_nothing(fleet, site):
    last, pages = threading.Event(), tree(400, delay=0.03)

    def route(hit):
        page = pages(hit)
        page.until = last if hit.path == "/6" else None
        return page

    site.route = route
    sleeper, other = fleet.start_many(2, "unfiltered", args={"linger": 0.3}, DIST_WORKER_TIMEOUT=2)
    wait_for(lambda: sum(hit.worker == sleeper.name for hit in site.log) > 15)
    sleeper.signal(signal.SIGSTOP)
    wait_for(lambda: (now := fleet.status("unfiltered")).workers == 1 and now.in_flight == 1)
    sleeper.signal(signal.SIGCONT)
    sleeper.wait_for_log("It rejoins")
    wait_for(lambda: fleet.status("unfiltered").workers == 2)
    last.set()
    fleet.expect("finished", sleeper, other)
    assert_items_exactly_once(fleet, 400)


def test_a_request_stopped_by_a_downloader_middleware_is_kept(fleet, site):
    closes = {"tests.project.components.ClosesOnPage": 1}
    site.route = tree(40)
    first = fleet.start("tree", DOWNLOADER_MIDDLEWARES=closes)
    first.wait()
    if first.reason == "finished":  # Older versions of Scrapy treat it as a download error.
        assert [failure.url for failure in fleet.failures("tree")] == [f"{site.url}/7"]
        return
    fleet.crawl(1, "tree", SCHEDULER_PERSIST=True)
    assert site.counts() == each_once(40) + each_once(1)


@pytest.mark.parametrize("batches", [0, 20], ids=["one-file", "batches"])
def test_items_in_a_feed_that_died_unfinished_are_scraped_again(fleet, site, batches):
    site.route = tree(300, delay=0.03)
    feed = ("-O", "out-%(dist_worker)s-%(batch_id)d.json")
    options = {"DIST_WORKER_TIMEOUT": 2, "FEED_EXPORT_BATCH_ITEM_COUNT": batches}
    victim, survivor = fleet.start_many(2, "unfiltered", *feed, **options)
    wait_for(lambda: sum(hit.worker == victim.name for hit in site.log) > 60)
    victim.kill()
    fleet.expect("finished", survivor)
    texts = [path.read_text() for path in fleet.directory.glob("out-*.json")]
    items = [item for text in texts if text.endswith("]") for item in json.loads(text)]
    assert len({(item["path"], item["part"]) for item in items}) == 600
    assert_items_exactly_once(fleet, 300)
    # Older versions of Scrapy store every batch only at the end.
    bounded = batches and hasattr(FeedExporter, "_schedule_slot_close")
    assert (len(site.log) < 350) == bool(bounded)
    assert not fleet.redis.client.exists(fleet.store("unfiltered").keys["parked"])


def test_a_feed_that_could_not_be_stored_leaves_the_run_to_resume(fleet, site):
    site.route = tree(20)
    storages = {"broken": "tests.project.components.BrokenStorage"}
    fleet.crawl(1, "tree", "-o", "broken://user:hunter2@bucket/out.jl", FEED_STORAGES=storages)
    again = fleet.start("tree", "-o", "broken://user:hunter2@bucket/out.jl", FEED_STORAGES=storages)
    assert again.wait() == 1
    assert "has used the feed broken://***@bucket/out.jl" in again.log
    (last,) = fleet.crawl(1, "tree")
    assert "resumes" in last.log
    assert paths(fleet.items()) == each_once(20)


def test_workers_can_append_to_one_json_lines_file(fleet, site):
    site.route = lambda hit: (
        links(*(f"/{n}" for n in range(1, 300))) if hit.path == "/0" else links()
    )
    fleet.crawl(2, "tree", "-o", "shared.jl")
    assert paths(fleet.read("shared.jl")) == each_once(300)


def test_items_past_the_stated_size_are_stored_before_their_request_ends(fleet, site):
    site.route = lambda hit: links()
    gate = fleet.directory / "gate"
    worker = fleet.start("prolific", args={"gate": gate})
    wait_for(lambda: fleet.status("prolific").stats.get("item_scraped_count") == 2500)
    assert len(fleet.stored_items("prolific")) == 2002
    gate.touch()
    fleet.expect("finished", worker)
    assert [item["n"] for item in fleet.stored_items("prolific")] == list(range(2500))


def test_a_worker_that_cannot_go_on_stops_and_leaves_its_work_to_others(fleet, site):
    broken = fleet.start(
        "tree", DUPEFILTER_CLASS="tests.project.components.BrokenLog", DIST_WORKER_TIMEOUT=1
    )
    fleet.expect("exchange_failed", broken)
    assert broken.wait() == 1
    fleet.crawl(1, "tree")
    assert set(paths(fleet.items())) == set(each_once(200))


@pytest.mark.parametrize(
    ("feed", "reason"), [("file/items.jl", "feed_failed"), ("/dev/full:jl", "exchange_failed")]
)
def test_a_worker_whose_feed_cannot_be_written_stops_and_loses_nothing(fleet, site, feed, reason):
    site.route = tree(20)
    (fleet.directory / "file").touch()
    broken = fleet.start("tree", "-o", feed, DIST_WORKER_TIMEOUT=1)
    assert (broken.wait(), broken.reason) == (1, reason)
    fleet.crawl(1, "tree")
    assert paths(fleet.items()) == each_once(20)
