"""start() on several workers, and requests that no other worker can run."""

import signal
import threading

import pytest
import scrapy

from tests.support.fleet import JOINED
from tests.support.judge import each_once, gaps, paths
from tests.support.site import links, tree
from tests.support.waiting import wait_for


@pytest.mark.parametrize("stuck_at", ["/0", "/7", "/30"], ids=["start", "chain", "below-stored"])
def test_local_requests_are_made_again_after_a_kill(fleet, site, stuck_at):
    stuck, pages = threading.Event(), tree(60)

    def route(hit):
        page = pages(hit)
        page.until = stuck if hit.path == stuck_at else None
        return page

    site.route = route
    workers = fleet.start_many(2, "local", DIST_WORKER_TIMEOUT=2)
    hit = wait_for(lambda: next((hit for hit in site.log if hit.path == stuck_at), None))
    victim, survivor = sorted(workers, key=lambda worker: worker.name != hit.worker)
    victim.kill()
    stuck.set()
    fleet.expect("finished", survivor)
    assert set(paths(fleet.items())) == set(each_once(60))


def test_a_local_request_that_nothing_can_remake_is_listed_as_failed(fleet, site):
    stuck = threading.Event()
    site.route = lambda hit: links(until=stuck if hit.path == "/opened-local" else None)
    first = fleet.start("phases", DIST_WORKER_TIMEOUT=1)
    wait_for(lambda: "/opened-local" in site.counts())
    first.kill()
    fleet.crawl(1, "phases", DIST_WORKER_TIMEOUT=1)
    (failure,) = fleet.failures("phases")
    assert (failure.reason, failure.url) == ("local_request_lost", f"{site.url}/opened-local")


def test_one_worker_polls_and_another_takes_over(fleet, site):
    site.route = lambda hit: links()
    first = fleet.start("poller")
    fleet.wait_for_hits(1)
    second = fleet.start("poller")
    second.wait_for_log(JOINED)
    site.take_log()
    fleet.wait_for_hits(11)
    assert sum(gaps(site.log[:11])) > 1.5  # Two pollers would need one second.
    first.signal(signal.SIGTERM)
    fleet.expect("shutdown", first)
    site.take_log()
    fleet.wait_for_hits(3)
    assert second.running


def test_an_endless_start_is_crawled_as_it_goes_and_can_be_stopped(fleet, site):
    site.route = lambda hit: links()
    workers = fleet.start_many(2, "endless")
    fleet.wait_for_hits(300)
    for worker in workers:
        worker.signal(signal.SIGINT)
    fleet.expect("shutdown", *workers)
    assert set(site.counts().values()) == {1}


def test_workers_whose_start_requests_differ_are_warned(fleet, site):
    site.route = lambda hit: links()
    workers = fleet.crawl(2, "disagreeing")
    assert site.counts() == {"/w1": 1, "/w2": 1}
    assert sum("yielded other requests" in worker.log for worker in workers) == 1


@pytest.mark.skipif(scrapy.version_info < (2, 20), reason="meta['delay'] is newer")
def test_a_delayed_request_waits_in_redis(fleet, site):
    site.route = tree(20)
    worker = fleet.start("delayed", CONCURRENT_REQUESTS=1)
    fleet.wait_for_hits(20)
    wait_for(lambda: (status := fleet.status("delayed")).in_flight == 0 and status.queued == 1)
    fleet.expect("finished", worker)
    assert site.log[-1].path == "/late"
    assert site.log[-1].start - site.log[0].end >= 2.99
