"""pause, resume, limit, stop and wait, against live workers."""

import os
import re
import threading
import time
from collections import Counter

import pytest

from tests.support.actor import Actor, open_store, push
from tests.support.judge import each_once, gaps, most_open, paths
from tests.support.pools import expect_exit, start_pool
from tests.support.site import Page, links, tree
from tests.support.waiting import wait_for

FIRST, SECOND = "127.0.0.1", "127.0.0.2"
NO_JITTER = {"RANDOMIZE_DOWNLOAD_DELAY": False}


def on(site, host):
    return [hit for hit in site.log if hit.host == host and hit.path != "/start"]


def next_hits(site, host, count, skip):
    """The next `count` requests to the host, after those that were already on their way."""
    first = len(on(site, host)) + skip
    wait_for(lambda: len(on(site, host)) > first + count, what=f"requests to {host}")
    return on(site, host)[first : first + count]


def host_row(dist, host):
    return dist.json("limit", "hosts", host)


def test_a_paused_crawl_stands_still_and_a_stopped_one_resumes(fleet, site, dist):
    site.route = tree(600, delay=0.1)
    limits = {"CLOSESPIDER_TIMEOUT_NO_ITEM": 5, "CONCURRENT_REQUESTS_PER_DOMAIN": 4}
    first = fleet.start("tree", **limits)
    fleet.wait_for_hits(30)
    running = dist.json("status", "tree")
    assert (running["state"], running["health"]) == ("running", "unfinished")
    assert running["memory"]["crawl"] > 0
    wait_for(lambda: dist.json("status", "tree")["pages_per_second"] > 0)

    dist("pause", "tree")
    paused_at = time.monotonic()
    wait_for(lambda: fleet.status("tree").in_flight == 0, what="the stock to come back")
    fetched = len(site.log)
    late = fleet.start("tree", **limits)
    late.wait_for_log("The crawl is paused")
    assert (
        dist.run("wait", "tree", "--timeout", max(0, paused_at + 5.5 - time.monotonic()))[0] == 124
    )
    assert len(site.log) == fetched < 600
    assert "bottleneck the crawl is paused" in re.sub(" +", " ", dist("status", "tree"))
    assert [(each["state"], each["workers"]) for each in dist.json("list")] == [("paused", 2)]
    upcoming = dist.json("peek", "tree", "-n", 2)
    assert len(upcoming) == 2
    for verb in (["reset", "tree", "--yes"], ["dump", "tree", "tree.dump"]):
        assert "Workers of this crawl are running" in dist.refusal(*verb)

    dist("resume", "tree")
    fleet.wait_for_hits(fetched + 20)
    assert all(site.counts()[each["url"].removeprefix(site.url)] for each in upcoming)
    assert "They have left" in dist("stop", "tree")
    fleet.expect("shutdown", first, late)
    assert (fleet.status("tree").state, dist.run("wait", "tree").code) == ("stopped", 5)
    assert len(site.log) < 600

    site.route = tree(600)
    last = fleet.start("tree")
    assert dist.json("wait", "tree", "--next")["outcome"] == "complete"
    fleet.expect("finished", last)
    assert site.counts() == each_once(600)
    assert paths(fleet.items()) == each_once(600)
    assert "has ended" in dist.refusal("pause", "tree")


def test_a_host_is_paused_and_limited_while_others_go_on(fleet, site, dist):
    site.route = lambda hit: Page(delay=0.1)
    options = {"args": {"pages": "3000,3000"}, "CONCURRENT_REQUESTS_PER_DOMAIN": 2, **NO_JITTER}
    if os.environ.get("TEST_REACTOR") == "none":  # That setting also bounds aiohttp's connections.
        options["CONCURRENT_REQUESTS_PER_DOMAIN"] = 6
        options["DOWNLOAD_SLOTS"] = {host: {"concurrency": 2} for host in (FIRST, SECOND)}
    workers = [fleet.start("hosts", **options)]
    next_hits(site, SECOND, 4, skip=0)

    dist("pause", "hosts", "--host", f"{site.url}/any")
    dist("limit", "hosts", SECOND, "--concurrency", 6)
    wait_for(lambda: host_row(dist, FIRST)["active"] == 0, what="its permits to come back")
    fetched = len(on(site, FIRST))
    workers.append(fleet.start("hosts", **options))
    wait_for(lambda: most_open(on(site, SECOND)) == 6, what="more than the settings allow")
    wait_for(lambda: fleet.status("hosts").workers == 2)
    assert 2 < most_open(next_hits(site, SECOND, 40, skip=0)) <= 6
    assert len(on(site, FIRST)) == fetched
    rows = {row["name"]: row for row in dist.json("hosts", "hosts")}
    assert (rows[FIRST]["state"], rows[FIRST]["queued"]) == ("paused", 3000 - fetched)
    assert (rows[SECOND]["concurrency"], rows[SECOND]["limited"]) == (6, True)
    status = dist.json("status", "hosts")
    assert (status["paused_hosts"], status["limited_hosts"]) == ([FIRST], [SECOND])

    dist("limit", "hosts", FIRST, "--delay", 0.3)
    dist("resume", "hosts", "--host", FIRST)
    dist("limit", "hosts", SECOND, "--concurrency", 1)
    wait_for(lambda: host_row(dist, SECOND)["active"] <= 1)
    assert most_open(next_hits(site, SECOND, 8, skip=1)) == 1
    wait_for(lambda: len(on(site, FIRST)) >= fetched + 6)
    slowed = gaps(on(site, FIRST)[fetched:])
    assert sum(slowed) > 0.3 * len(slowed) - 0.25  # The site may note the first one late.

    # Scrapy's slot has had the delay, and must not teach it to the fleet as the host's own.
    assert "(was concurrency 2, delay 0.3 s)" in dist("limit", "hosts", FIRST, "--clear")
    wait_for(lambda: most_open(next_hits(site, FIRST, 6, skip=2)) == 2)
    assert (host_row(dist, FIRST)["delay"], host_row(dist, FIRST)["limited"]) == (0, False)
    dist("stop", "hosts")
    fleet.expect("shutdown", *workers)
    assert max(Counter((hit.host, hit.path) for hit in site.log).values()) == 1


def test_a_shorter_delay_ends_the_wait_but_not_a_rest_that_the_site_asked_for(fleet, site, dist):
    busy = Page(status=429, headers=[("Retry-After", "200")])
    site.route = lambda hit: busy if hit.host == SECOND else Page()
    worker = fleet.start("hosts", args={"pages": "10,10"}, DOWNLOAD_DELAY=500)
    wait_for(lambda: fleet.status("hosts").queued)
    wait_for(lambda: (host_row(dist, SECOND)["state"], len(on(site, FIRST))) == ("resting", 1))
    wait_for(lambda: dist.json("status", "hosts")["bottleneck"] == "host limits")
    for host in (SECOND, FIRST):
        dist("limit", "hosts", host, "--delay", 0)
    wait_for(lambda: len(on(site, FIRST)) == 10)
    assert len(on(site, SECOND)) == 1
    assert 100 < host_row(dist, SECOND)["wait"] <= 200
    dist("stop", "hosts")
    fleet.expect("shutdown", worker)


@pytest.mark.parametrize("politeness", ["fleet", "worker"])
def test_a_long_delay_traps_no_request(fleet, site, dist, politeness):
    site.route = lambda hit: Page(delay=0.02)
    limits = {"DIST_POLITENESS": politeness, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}
    worker = fleet.start("hosts", args={"pages": 3000}, **limits)
    next_hits(site, FIRST, 5, skip=0)

    def slow_down():
        dist("limit", "hosts", FIRST, "--delay", 600)
        wait_for(lambda: time.monotonic() - site.log[-1].start > 0.5)

    slow_down()
    dist("limit", "hosts", FIRST, "--clear")
    next_hits(site, FIRST, 5, skip=0)
    if politeness == "fleet":  # Otherwise it waits in Scrapy's slot, which a stop drains.
        slow_down()
    dist("stop", "hosts", "--timeout", 30)
    fleet.expect("shutdown", worker)


def test_an_idle_crawl_that_is_paused_keeps_its_seeds_and_does_not_time_out(fleet, site, dist):
    answer = threading.Event()
    site.route = lambda hit: links(until=answer)
    fleet.redis.client.rpush("seeded:start_urls", f"{site.url}/slow?api_key=hunter2")
    worker = fleet.start("seeded", MAX_IDLE_TIME_BEFORE_CLOSE=1.5)
    fleet.wait_for_hits(1)
    (row,) = dist.json("status", "seeded")["fleet"]
    assert (row["oldest_url"], row["in_flight"]) == (f"{site.url}/slow?api_key=***", 1)
    assert row["alive"]
    assert 0 <= row["heartbeat_age"] < 15
    assert 0 < row["oldest_age"] <= row["uptime"]

    dist("pause", "seeded")
    answer.set()
    wait_for(lambda: fleet.status("seeded").in_flight == 0)
    assert dist.run("wait", "seeded", "--idle", "--timeout", 2).code == 124
    dist("seed", "seeded", f"{site.url}/later")
    assert dist.run("wait", "seeded", "--timeout", 0.5).code == 124
    assert len(site.log) == 1
    dist("resume", "seeded")
    states = re.findall(r'"state": "(\w+)"', dist("status", "seeded", "--watch", "--json"))
    assert states[-1] == "finished" != states[0]
    fleet.expect("finished", worker)
    assert paths(fleet.items())["/later"] == 1


def test_a_stopped_pool_does_not_replace_its_workers(fleet, site, dist):
    site.route = tree(5000, delay=0.05)
    pool = start_pool(fleet, "tree", "-n", "1", "-o", "items-pool.jl")
    fleet.wait_for_hits(20)
    dist("stop", "tree")
    assert "run it again to resume" in expect_exit(pool, 1)
    assert "Another starts" not in pool.log
    assert paths(fleet.items()) == site.counts()


def test_a_stop_holds_for_a_worker_that_was_starting_and_not_for_a_later_one(redis, dist):
    store = open_store(redis)
    Actor(store).exchange(push(b"a"))
    dist("stop", "books", "--no-wait")
    reply = Actor(store, process_age=60).exchange(want=1)
    assert (reply.stopped, reply.grants) == (True, [])
    reply = Actor(store).exchange(want=1)
    assert (reply.stopped, len(reply.grants)) == (False, 1)


def test_orders_end_with_the_run(redis, dist):
    actor = Actor(store := open_store(redis))
    dist("pause", "books")
    dist("pause", "books", "--host", "a")
    dist("limit", "books", "B.example:8080", "--delay", 5)
    assert dist.json("status", "books")["limited_hosts"] == ["b.example"]
    actor.exchange(leave="empty")
    status = dist.json("status", "books")
    assert (status["state"], status["paused"]) == ("interrupted", True)

    actor = Actor(store, flush=True)
    assert len(actor.exchange(push(b"a"), want=1).grants) == 1
    status = dist.json("status", "books")
    assert (status["paused"], status["paused_hosts"], status["limited_hosts"]) == (False, [], [])


def test_bad_orders_are_refused(redis, dist):
    assert "has not started" in dist.refusal("pause", "books")
    assert "DOWNLOAD_SLOTS" in dist.refusal("limit", "books", "a", "--delay", 1)
    assert "nothing to stop" in dist("stop", "books")
    Actor(open_store(redis))
    for option, value in (("--delay", "nan"), ("--delay", "-1"), ("--concurrency", "0")):
        assert "must be from" in dist.refusal("limit", "books", "a", option, value)
    assert "either" in dist.refusal("limit", "books", "a", "--delay", 1, "--clear")
    assert "empty" in dist.refusal("pause", "books", "--host", " ")
    assert dist.json("hosts", "books") == []
