"""Host limits hold for the whole fleet. Rates are measured by benchmarks/politeness.py."""

import json
import threading
import time
from email.utils import formatdate

import pytest
from scrapy.http import Response

from scrapy_dist.worker.politeness import retry_after
from tests.support.fleet import JOINED
from tests.support.judge import assert_paced, gaps, most_open, shares
from tests.support.relay import Relay
from tests.support.site import Page, links
from tests.support.waiting import wait_for

STEADY = {"DOWNLOAD_DELAY": 0.2, "RANDOMIZE_DOWNLOAD_DELAY": False}


def pages(site, host=None):
    return [hit for hit in site.log if hit.path[1:].isdigit() and host in (None, hit.host)]


@pytest.mark.parametrize("round_trip", [0, 0.02])
def test_the_delay_holds_for_the_fleet_whatever_its_clocks_say(fleet, site, round_trip):
    # Each worker is busy for longer than the delay, so the turn must pass between them.
    site.route = lambda hit: links(delay=0.3)
    fleet.settings["CONCURRENT_REQUESTS"] = 1
    with Relay(fleet.redis.port, round_trip) as relay:
        site.open.clear()
        workers = [
            fleet.start("hosts", REDIS_URL=relay.url, env={"CLOCK_SKEW": str(skew)}, **STEADY)
            for skew in (0, 90, -3600)
        ]
        for worker in workers:
            worker.wait_for_log(JOINED)
        site.open.set()
        fleet.expect("finished", *workers)
    assert len(pages(site)) == 20
    assert_paced(pages(site), 0.2)
    assert len(shares(pages(site))) > 1
    assert not fleet.redis.client.exists(
        *(fleet.store("hosts").keys[k] for k in ("hosts", "permits"))
    )


@pytest.mark.parametrize("local", ["", "yes"], ids=["stored", "local"])
def test_the_concurrency_limit_holds_for_the_fleet(fleet, site, local):
    site.route = lambda hit: links(delay=0.1)
    fleet.crawl(3, "hosts", args={"pages": "30", "local": local}, CONCURRENT_REQUESTS_PER_DOMAIN=2)
    assert (len(pages(site)), most_open(pages(site))) == (30, 2)


def test_the_limit_holds_on_a_quick_host_while_workers_come_and_share_it(fleet, site):
    site.route = lambda hit: links(delay=0.005)
    workers = [fleet.start("hosts", args={"pages": "1500"}, CONCURRENT_REQUESTS_PER_DOMAIN=3)]
    fleet.wait_for_hits(50)
    workers.append(fleet.start("hosts", args={"pages": "1500"}, CONCURRENT_REQUESTS_PER_DOMAIN=3))
    fleet.expect("finished", *workers)
    assert (len(pages(site)), most_open(pages(site))) == (1500, 3)


def test_download_slots_and_their_settings_hold_for_the_fleet(fleet, site):
    site.route = lambda hit: links(delay=0.05)
    slots = {"both": {"concurrency": 1}}
    fleet.crawl(2, "hosts", args={"pages": "10,10", "slot": "both"}, DOWNLOAD_SLOTS=slots)
    assert most_open(site.take_log()) == 1
    slots = {"127.0.0.2": {"delay": 0.2, "randomize_delay": False}}
    fleet.crawl(2, "hosts", args={"pages": "20,10"}, DOWNLOAD_SLOTS=slots)
    assert_paced(pages(site, "127.0.0.2"), 0.2)
    assert most_open(pages(site, "127.0.0.1")) > 1


def test_a_delay_does_not_wait_for_earlier_downloads_to_end(fleet, site):
    answer = threading.Event()
    site.route = lambda hit: links(until=None if hit.path == "/start" else answer)
    workers = fleet.start_many(2, "hosts", **STEADY)
    fleet.wait_for_hits(1 + 8)
    answer.set()
    fleet.expect("finished", *workers)
    assert most_open(pages(site)) == 8


def test_free_slots_are_filled_without_waiting_for_a_download_to_end(fleet, site):
    answer = threading.Event()
    site.route = lambda hit: links(until=None if hit.path == "/start" else answer)
    worker = fleet.start("hosts", args={"pages": "40,1,1"}, CONCURRENT_REQUESTS_PER_DOMAIN=16)
    fleet.wait_for_hits(1 + 16)
    answer.set()
    fleet.expect("finished", worker)
    assert most_open(pages(site)) == 16


def test_a_slow_host_leaves_most_slots_to_quick_ones(fleet, site):
    site.route = lambda hit: links(
        delay=1 if hit.target[1:].isdigit() and hit.host[-1] == "1" else 0.04
    )
    fleet.start("hosts", args={"pages": "500,600,600,600"})
    fleet.wait_for_hits(1600)
    began = min(hit.start for hit in pages(site, "127.0.0.1"))
    assert (
        most_open([hit for hit in pages(site, "127.0.0.1") if hit.start > began + 2 and hit.end])
        <= 4
    )


def test_a_permit_is_free_when_the_download_ends(fleet, site):
    site.route = lambda hit: links()
    fleet.crawl(1, "hosts", args={"pages": "10", "think": 3}, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    assert sum(gaps(pages(site))) < 3


def test_the_permits_of_a_dead_worker_come_back(fleet, site):
    site.route = lambda hit: links(delay=600 if hit.worker == "w1" and hit.path != "/start" else 0)
    options = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1, "DIST_WORKER_TIMEOUT": 2}
    first = fleet.start("hosts", **options)
    fleet.wait_for_hits(2)
    second = fleet.start("hosts", **options)
    second.wait_for_log(JOINED)
    first.kill()
    killed = time.monotonic()
    fleet.expect("finished", second)
    assert len(fleet.items()) == 20
    assert min(hit.start for hit in site.log if hit.worker == "w2") > killed


def test_a_waiting_host_takes_no_slot_and_the_brake_is_named(fleet, site):
    site.route = lambda hit: links()
    slots = {"127.0.0.1": {"delay": 60}}
    options = {"args": {"pages": "500,50,50"}, "DOWNLOAD_SLOTS": slots, "CONCURRENT_REQUESTS": 2}
    workers = fleet.start_many(2, "hosts", **options)
    fleet.wait_for_hits(102)
    for worker in workers:
        worker.wait_for_log('DIST_POLITENESS = "worker"')
    wait_for(lambda: fleet.status("hosts").limited_by)
    status = json.loads(fleet.command("dist", "status", "hosts", "--json").stdout)
    assert (status["in_flight"], status["queued"]) == (0, 499)
    assert "DOWNLOAD_SLOTS" in status["limited_by"]
    assert [worker.log.count("DIST_POLITENESS") for worker in workers] == [1, 1]


def test_limits_can_be_per_worker(fleet, site):
    site.route = lambda hit: links(delay=0.3)
    fleet.crawl(3, "hosts", CONCURRENT_REQUESTS_PER_DOMAIN=1, DIST_POLITENESS="worker")
    assert most_open(pages(site)) == 3


def test_autothrottle_paces_the_fleet(fleet, site):
    site.route = lambda hit: links(delay=0.2)
    fleet.crawl(
        3,
        "hosts",
        args={"pages": "18"},
        AUTOTHROTTLE_ENABLED=True,
        AUTOTHROTTLE_START_DELAY=0.05,
        RANDOMIZE_DOWNLOAD_DELAY=False,
    )
    assert_paced(pages(site)[6:], 0.2)


def test_a_cached_crawl_pays_no_delay(fleet, site):
    site.route = lambda hit: links()
    fleet.settings["HTTPCACHE_DIR"] = fleet.directory / "cache"
    fleet.crawl(1, "hosts", HTTPCACHE_ENABLED=True)
    site.take_log()
    fleet.crawl(2, "hosts", HTTPCACHE_ENABLED=True, DOWNLOAD_DELAY=600)
    assert (site.log, len(fleet.items())) == ([], 40)


def test_retry_after_rests_the_host_for_everyone_up_to_the_cap(fleet, site):
    def route(hit):
        if hit.host == "127.0.0.1" and len(pages(site, hit.host)) == 10:
            return Page(status=429, headers=[("Retry-After", "86400")])
        return links(delay=0.1)

    site.route = route
    options = {"CONCURRENT_REQUESTS_PER_DOMAIN": 3, "DIST_RETRY_AFTER_MAX": 3}
    fleet.crawl(3, "hosts", args={"pages": "40,60"}, **options)
    asked = next(hit.end for hit in site.log if hit.status == 429)
    resting = {hit.host for hit in site.log if asked + 0.5 < hit.start < asked + 2.95}
    assert resting == {"127.0.0.2"}
    assert len(fleet.items()) == 100


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"Retry-After": " 7 "}, 7),
        (503, {"Retry-After": formatdate(1030, usegmt=True), "Date": formatdate(1000)}, 30),
        (503, {"Retry-After": formatdate(0, usegmt=True)}, 0),
        (429, {"Retry-After": "-5"}, 0),
        (429, {"Retry-After": b"\xb2"}, 0),
        (429, {"Retry-After": "nan"}, 0),
        (200, {"Retry-After": "7"}, 0),
        (429, {}, 0),
    ],
)
def test_retry_after_is_seconds_or_a_date(status, headers, seconds):
    assert retry_after(Response("http://a", status=status, headers=headers)) == seconds


def test_crawl_delay_is_honoured_on_request(fleet, site):
    def route(hit):
        slow = hit.path == "/robots.txt" and hit.host == "127.0.0.1"
        return Page("User-agent: *\nCrawl-delay: 0.3" if slow else "", delay=0.03)

    site.route = route
    options = {
        "args": {"pages": "10,40"},
        "ROBOTSTXT_OBEY": True,
        "RANDOMIZE_DOWNLOAD_DELAY": False,
    }
    fleet.crawl(2, "hosts", DIST_OBEY_CRAWL_DELAY=True, **options)
    assert_paced(pages(site, "127.0.0.1"), 0.3)
    assert most_open(pages(site, "127.0.0.2")) > 1
    site.take_log()
    fleet.crawl(1, "hosts", **options)
    assert most_open(pages(site, "127.0.0.1")) > 1
