"""A bulk fetch and a pool on Redis Cluster."""

import os
import signal
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from redis.crc import key_slot

from tests.support.cluster import Cluster
from tests.support.fetching import children, mixed_urls, outcomes
from tests.support.judge import each_once, paths
from tests.support.pools import expect_exit, start_pool, wait_for_workers
from tests.support.site import tree
from tests.support.waiting import wait_for


@pytest.fixture
def redis(tmp_path):
    with Cluster(tmp_path / "redis") as cluster:
        yield cluster


def test_a_fetch_on_a_cluster_can_be_joined_and_watched_and_leaves_nothing(fleet, redis, site):
    site.route = outcomes
    expected = mixed_urls(site, 200)
    (fleet.directory / "urls.txt").write_text("".join(f"{url}\n" for url, _, _ in expected))

    def start(*arguments):
        # A project's number of partitions is for its spiders.
        settings = ("-s", f"REDIS_URL={redis.url}", "-s", "DIST_PARTITIONS=6")
        return fleet.python("-m", "scrapy", "dist", "fetch", *arguments, *settings)

    site.open.clear()
    owner = start("urls.txt", "-o", "out.jl", "-s", "DIST_JOB=prices")
    wait_for(lambda: site.log or not owner.running)
    assert owner.running, owner.log
    helper = start("--join", "prices")
    wait_for(lambda: fleet.status("dist-fetch", DIST_JOB="prices").workers == 2)
    keys = set(redis.client.scan_iter()) - {b"dist:fetches"}
    assert len({key_slot(key) for key in keys}) == 1
    site.open.set()

    assert (owner.wait(), helper.wait()) == (0, 0), owner.log + helper.log
    results = fleet.read("out.jl")
    found = [(each["url"], each["status"], (each["body"] or "").encode()) for each in results]
    assert found == expected
    assert list(redis.client.scan_iter()) == []


def test_a_pool_on_a_cluster_outlives_its_workers_and_stores_each_item_once(fleet, site):
    pages, stuck = tree(200), threading.Event()
    site.route = lambda hit: replace(pages(hit), until=stuck if len(site.log) > 60 else None)
    # With this timeout, the crawl ends in time only if the pool reports the deaths.
    settings = {
        "ITEM_PIPELINES": {"scrapy_dist.pipelines.RedisPipeline": 1},
        "DIST_WORKER_TIMEOUT": 600,
    }
    pool = start_pool(fleet, "tree", "-n", 2, "-O", "all.jl", **settings)
    fleet.wait_for_hits(61)
    wait_for_workers(fleet, "tree", 2)
    for child in children(pool.popen.pid):
        if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes():
            os.kill(child, signal.SIGKILL)
    stuck.set()
    expect_exit(pool, 0)
    assert paths(fleet.read("all.jl")) == paths(fleet.stored_items("tree")) == each_once(200)
