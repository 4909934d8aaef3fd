"""The shared crawl, from its first request to its last."""

import signal
import threading
from collections import Counter
from pathlib import Path

import pytest

from tests.support.judge import bag, each_once, paths, shares
from tests.support.site import files, links, tree
from tests.support.waiting import wait_for

PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")


def test_three_workers_share_a_site_and_fetch_each_page_once(fleet, site):
    site.route = tree(300, delay=0.02)
    workers = fleet.crawl(3, "tree")
    assert site.counts() == each_once(300) == paths(fleet.items())
    assert len(shares(site.log)) == 3
    assert min(shares(site.log).values()) > 0.1
    verbs = Counter(
        verb for w in workers for verb in ("starts a new", "joins the") if verb in w.log
    )
    assert verbs == {"starts a new": 1, "joins the": 2}
    assert [worker.wait() for worker in workers] == [0, 0, 0]


@pytest.mark.skipif(not PYTHON_DOCS.exists(), reason="needs Debian's python3.11-doc")
def test_a_crawl_spider_on_a_real_site_gives_what_plain_scrapy_gives(fleet, site):
    site.route = files(PYTHON_DOCS)
    args = {"allow": "/(tutorial|faq|using|extending)/"}
    plain_log, plain_items = fleet.plain("docs", args=args)
    fleet.crawl(3, "docs", args=args)
    assert len(plain_items) > 30
    assert site.counts() == Counter(hit.target for hit in plain_log)
    assert bag(fleet.items()) == bag(plain_items)


def test_the_scheduler_alone_is_enough(fleet, site):
    fleet.crawl(2, "tree", env={"PLAIN": "1"}, SCHEDULER="scrapy_dist.scheduler.Scheduler")
    assert site.counts() == each_once(200)


@pytest.mark.parametrize("after", [10, 270], ids=["early", "late"])
def test_no_page_is_lost_when_a_worker_is_killed(fleet, site, after):
    stuck = threading.Event()
    route = tree(300, delay=0.02)

    def victim_gets_stuck(hit):
        page = route(hit)
        page.until = stuck if len(site.log) == after else None
        return page

    site.route = victim_gets_stuck
    workers = fleet.start_many(3, "tree", DIST_WORKER_TIMEOUT=2)
    fleet.wait_for_hits(after)
    hit = site.log[after - 1]
    victim = next(worker for worker in workers if worker.name == hit.worker)
    victim.kill()
    fleet.expect("finished", *(worker for worker in workers if worker is not victim))
    assert set(site.counts()) == set(each_once(300)) == set(paths(fleet.items()))
    assert site.counts()[hit.target] == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stopped_worker_hands_its_requests_back(fleet, site, number):
    site.route = tree(300, delay=0.03)
    # With this timeout, the crawl ends in time only if nothing waits for a lease to run out.
    first, *others = fleet.start_many(3, "tree", DIST_WORKER_TIMEOUT=600)
    wait_for(lambda: sum(hit.worker == first.name for hit in site.log) > 10)
    first.signal(number)
    fleet.expect("shutdown", first)
    fleet.expect("finished", *others)
    assert site.counts() == each_once(300) == paths(fleet.items())


def test_a_second_ctrl_c_loses_nothing(fleet, site):
    stuck = threading.Event()
    site.route = lambda hit: links("/1", "/2") if hit.path == "/0" else links(until=stuck)
    first = fleet.start("tree", DIST_WORKER_TIMEOUT=2)
    fleet.wait_for_hits(3)
    first.signal(signal.SIGINT)
    first.wait_for_log("Closing spider")
    first.signal(signal.SIGINT)
    wait_for(lambda: not first.running or "twice" in first.log)
    first.wait() if "dropping" in first.log else first.kill()
    stuck.set()
    fleet.crawl(1, "tree")
    assert paths(fleet.items()) == each_once(3)
    assert not fleet.failures("tree")


def test_one_worker_completes_what_a_killed_fleet_left(fleet, site):
    site.route = tree(300, delay=0.02)
    workers = fleet.start_many(3, "tree", DIST_WORKER_TIMEOUT=1)
    fleet.wait_for_hits(60)
    for worker in workers:
        worker.kill()
    wait_for(lambda: fleet.status("tree").state == "interrupted")
    (last,) = fleet.crawl(1, "tree", DIST_WORKER_TIMEOUT=1)
    assert "resumes the run" in last.log
    assert set(paths(fleet.items())) == set(each_once(300))
    assert site.counts()["/0"] == 1


def test_idle_workers_wait_out_a_callback_longer_than_the_timeout(fleet, site):
    site.route = tree(200, delay=0.03)
    fleet.crawl(3, "blocking", args={"seconds": 5}, DIST_WORKER_TIMEOUT=2)
    assert site.counts() == each_once(200)
    assert len(shares(site.log)) == 3


@pytest.mark.parametrize(
    ("settings", "equals"),
    [({}, [3, 2, 1]), ({"SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue"}, [1, 2, 3])],
    ids=["lifo", "fifo"],
)
def test_order_is_by_priority_and_then_as_in_scrapy(fleet, site, settings, equals):
    fleet.crawl(1, "ordered", CONCURRENT_REQUESTS=1, **settings)
    expected = [0, 9, 7, 6, 11, 10, 4, *equals, 5, 12, 8]
    assert [hit.path for hit in site.log] == [f"/{number}" for number in expected]
