"""A pool under crashes, signals and a slow pipeline."""

import json
import os
import pty
import signal
import threading
from contextlib import suppress

from tests.support.fleet import read_lines
from tests.support.judge import each_once, paths
from tests.support.pools import expect_exit, noted, start_pool, wait_for_workers
from tests.support.site import links, tree
from tests.support.waiting import wait_for


def stuck_after(site, hits, pages=200):
    """The site keeps later requests waiting until the returned event is set."""
    go_on, route = threading.Event(), tree(pages)

    def stuck(hit):
        page = route(hit)
        page.until = go_on if len(site.log) > hits else None
        return page

    site.route = stuck
    return go_on


def backlog(fleet):
    client = fleet.redis.client
    return sum(client.llen(key) for key in client.scan_iter("*handoff*", _type="list"))


def test_workers_go_with_a_killed_parent_and_its_items_reach_the_next_ones_feed(fleet, site):
    go_on = stuck_after(site, 100)
    options = {"DIST_WORKER_TIMEOUT": 600}
    pool = start_pool(fleet, "pool_tree", "-n", 1, "-O", "items.json", **options)
    wait_for(lambda: fleet.status("pool_tree").stats.get("item_scraped_count", 0) > 50)
    pool.kill()
    go_on.set()
    expect_exit(pool, -signal.SIGKILL)

    refused = start_pool(fleet, "pool_tree", "-O", "items.json", **options)
    assert "would overwrite the feed" in expect_exit(refused, 1)
    assert refused.log.count("would overwrite the feed") == 1
    expect_exit(start_pool(fleet, "pool_tree", "-n", 1, "-O", "again.json", **options), 0)
    items = json.loads((fleet.directory / "again.json").read_text())
    assert paths(items) == each_once(200) == site.counts()


def test_a_slow_pipeline_holds_the_workers_back_and_an_item_limit_ends_the_run(fleet, site):
    site.route = tree(2000)
    (fleet.directory / "shut").touch()
    options = {"args": {"items_a_page": 20}, "CLOSESPIDER_ITEMCOUNT": 300}
    pool = start_pool(fleet, "pool_tree", "-n", 1, "-o", "items.jl", **options)
    wait_for(lambda: backlog(fleet) > 1000)

    def commands():
        return fleet.redis.client.info("commandstats")["cmdstat_evalsha"]["calls"]

    def stands_still():
        hits, calls = len(site.log), commands()
        wait_for(lambda: commands() > calls + 30)
        return len(site.log) == hits

    wait_for(stands_still)
    assert len(site.log) < 1000
    (fleet.directory / "shut").unlink()
    assert expect_exit(pool, 0).startswith("Closed (closespider_itemcount)")
    items = paths(read_lines(fleet.directory / "items.jl"))
    assert items == dict.fromkeys(site.counts(), 20)


def test_items_of_an_ended_run_are_delivered_without_crawling_again(fleet, site):
    (fleet.directory / "shut").touch()
    site.route = tree(200, fan=2)
    # Every page has an item, though the parent has yet to count one.
    options = {"CLOSESPIDER_PAGECOUNT": 50, "CLOSESPIDER_PAGECOUNT_NO_ITEM": 45}
    options["DIST_WORKER_TIMEOUT"] = 2
    pool = start_pool(fleet, "pool_tree", "-n", 1, "-o", "items.jl", **options)
    wait_for(lambda: noted(fleet, "closed"))
    pool.kill()
    (fleet.directory / "shut").unlink()
    crawled = site.counts()
    del options["CLOSESPIDER_PAGECOUNT"]
    again = start_pool(fleet, "pool_tree", "-o", "items.jl", **options)
    assert expect_exit(again, 0).startswith("Closed (closespider_pagecount)")
    assert len(crawled) >= 50
    assert paths(read_lines(fleet.directory / "items.jl")) == crawled == site.counts()
    assert fleet.status("pool_tree").state == "closed"


def test_a_feed_that_cannot_be_written_stops_the_pool_and_loses_nothing(fleet, site):
    (fleet.directory / "file").touch()
    for target, cause in (("file/items.jl", "Not a directory"), ("/dev/full:jl", "No space left")):
        summary = expect_exit(start_pool(fleet, "pool_tree", "-n", 1, "-o", target), 1)
        assert "items wait in Redis" in summary
        assert cause in summary
    expect_exit(start_pool(fleet, "pool_tree", "-n", 1, "-o", "items.jl"), 0)
    assert paths(read_lines(fleet.directory / "items.jl")) == each_once(200) == site.counts()


def test_one_ctrl_c_drains_a_second_stops_and_the_crawl_resumes(fleet, site):
    go_on = stuck_after(site, 40)
    options = {"DIST_WORKER_TIMEOUT": 600}
    pool = start_pool(fleet, "pool_tree", "-n", 1, "-o", "items.jl", **options)
    fleet.wait_for_hits(42)
    os.killpg(pool.popen.pid, signal.SIGINT)
    pool.wait_for_log("Closing spider (shutdown)")
    go_on.set()
    assert expect_exit(pool, 130).endswith("run it again to resume.")
    assert paths(read_lines(fleet.directory / "items.jl")) == site.counts()
    assert len(site.log) < 200

    go_on = stuck_after(site, hits := len(site.log) + 20)
    screen, terminal = pty.openpty()
    pool = start_pool(
        *(fleet, "pool_tree", "-n", 1, "-o", "items.jl", "-L", "WARNING"),
        popen={"stderr": terminal},
        **options,
    )
    os.close(terminal)
    shown = bytearray()

    def shows(text):
        with suppress(OSError):
            shown.extend(os.read(screen, 4096))
        return text in shown

    wait_for(lambda: shows(b"queued, 1 worker\x1b[K\r") and len(site.log) > hits + 1)
    os.killpg(pool.popen.pid, signal.SIGINT)
    wait_for(lambda: shows(b"Ctrl-C again") and shown.rpartition(b"again")[2].count(b"queued") > 1)
    os.killpg(pool.popen.pid, signal.SIGINT)
    wait_for(lambda: shows(b"Stopped after"))
    expect_exit(pool, 130)
    os.close(screen)
    assert fleet.status("pool_tree").workers == 0

    go_on.set()
    expect_exit(start_pool(fleet, "pool_tree", "-n", 1, "-o", "items.jl", **options), 0)
    assert paths(read_lines(fleet.directory / "items.jl")) == each_once(200)


def test_a_crash_loop_ends_the_pool_and_a_slow_starter_begins_no_second_run(fleet, site):
    (fleet.directory / "broken").touch()
    pool = start_pool(fleet, "pool_broken", "-n", 1, "-O", "items.csv")
    assert "gave up after 3 crashes in a row" in expect_exit(pool, 1)
    assert len(noted(fleet, "worker")) == 3
    assert "RuntimeError: no database" in pool.log
    assert "Another starts in 0.25 s" in pool.log
    assert "Another starts in 0.5 s" in pool.log
    # So the same command, with its -O, works once the fault is mended.
    assert fleet.status("pool_broken").state == "closed"

    pool = start_pool(fleet, "pool_late", "-n", 2, "-O", "items.jl")
    expect_exit(pool, 0)
    assert "ended while this worker was starting" in pool.log
    assert paths(read_lines(fleet.directory / "items.jl")) == each_once(200) == site.counts()


def test_a_request_that_kills_workers_does_not_end_the_pool(fleet, site):
    site.route = tree(20)
    pool = start_pool(fleet, "pool_tree", "-n", 1, "-O", "items.jl", args={"poison": "/19"})
    assert expect_exit(pool, 0).endswith("19 items, 1 failed, 1 worker, 4 restarts.")
    assert paths(read_lines(fleet.directory / "items.jl")) == each_once(19)
    assert [failure.reason for failure in fleet.failures("pool_tree")] == ["killed_workers"]


def test_an_elastic_pool_follows_a_burst_but_not_a_host_limit(fleet, site):
    go_on = threading.Event()

    def seed(host, numbers):
        urls = [f"{site.host_url(host)}/{number}" for number in numbers]
        fleet.redis.client.rpush("pool_asking:start_urls", *urls)

    site.route = lambda hit: links(until=go_on)
    slots = {"127.0.0.1": {"concurrency": 4}, "127.0.0.2": {"concurrency": 100}}
    options = {"CONCURRENT_REQUESTS": 4, "DOWNLOAD_SLOTS": slots, "args": {"start_urls": ""}}
    arguments = ["-n", 2, "--elastic", "--keep-alive", "-o", "items.jl"]
    pool = start_pool(fleet, "pool_asking", *arguments, **options)
    seed(1, range(10))
    fleet.wait_for_hits(4)
    # The worker is full, and so is the host. Two more progress lines take at least 3 seconds.
    lines = pool.log.count(" queued, ")
    wait_for(lambda: pool.log.count(" queued, ") > lines + 1)
    assert len(noted(fleet, "worker")) == 1

    go_on.set()
    fleet.wait_until_idle("pool_asking", 2)
    go_on.clear()
    seed(2, range(100, 140))
    wait_for(lambda: sum(hit.host == "127.0.0.2" for hit in site.log) >= 8)
    go_on.set()
    wait_for(lambda: noted(fleet, "closed"), what="a worker to retire")
    wait_for_workers(fleet, "pool_asking", 1)
    assert len(noted(fleet, "worker")) == 2

    seed(1, ["ask"])
    wait_for_workers(fleet, "pool_asking", 2)
    pool.signal(signal.SIGTERM)
    assert expect_exit(pool, 0).endswith("0 failed, 2 workers.")
    assert len(noted(fleet, "asked-True-True")) == 1
    assert len(noted(fleet, "worker")) == 3
    assert paths(read_lines(fleet.directory / "items.jl")).total() == len(site.log)
