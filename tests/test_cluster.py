"""One crawl on the three primaries of a Redis Cluster."""

from collections import Counter

import pytest

from scrapy_dist.errors import DistError
from scrapy_dist.store.entry import Order
from tests.support.actor import Actor, open_store, push
from tests.support.cluster import Cluster
from tests.support.judge import assert_paced, each_once, most_open, paths
from tests.support.site import Site, links
from tests.support.waiting import wait_for

HOSTS = 64


def web(site, pages, delay=0, mirrors=False):
    """Page n is on host n. With `mirrors`, repeated links name another host."""

    def url(number, shift=0):
        return f"{site.host_url(1 + (number + shift) % HOSTS)}/{number}"

    def route(hit):
        number = int(hit.path[1:])
        children = [url(n) for n in range(4 * number + 1, min(4 * number + 5, pages))]
        repeated = [url(1 + (number * n) % (pages - 1), n * mirrors) for n in (3, 7)]
        return links(*children, *repeated, delay=delay)

    return route


@pytest.fixture
def site():
    with Site(hosts=HOSTS) as site:
        yield site


@pytest.fixture
def redis(tmp_path, request):
    with Cluster(tmp_path / "redis", replicas=getattr(request, "param", False)) as cluster:
        yield cluster


def assert_complete(fleet, pages):
    assert set(fleet.site.counts()) == set(each_once(pages))
    assert paths(fleet.stored_items("wide")) == each_once(pages)
    status = fleet.status("wide")
    assert (status.state, status.queued, status.in_flight, status.failed) == ("finished", 0, 0, 0)


def test_three_workers_crawl_what_plain_scrapy_does(fleet, redis, site):
    site.route = web(site, 600, delay=0.02)
    plain_log, plain_items = fleet.plain("wide")
    redis.client.lpush("wide:start_urls", f"{site.host_url(1 + 600 % HOSTS)}/600")
    fleet.crawl(3, "wide", CONCURRENT_REQUESTS_PER_DOMAIN=1)

    expected = Counter((hit.host, hit.path) for hit in plain_log)
    expected[f"127.0.0.{1 + 600 % HOSTS}", "/600"] = 1
    assert Counter((hit.host, hit.path) for hit in site.log) == expected
    assert paths(fleet.stored_items("wide")) == paths(plain_items) + Counter(["/600"])
    assert len({hit.worker for hit in site.log}) == 3
    for host in {hit.host for hit in site.log}:
        assert most_open([hit for hit in site.log if hit.host == host]) == 1
    status = fleet.status("wide")
    assert (status.stats["item_scraped_count"], status.seeds) == (601, 0)


@pytest.mark.parametrize("custom", ["fingerprinter", "download_slot"])
def test_a_page_is_fetched_once_whichever_partitions_its_links_lead_to(fleet, site, custom):
    site.route = web(site, 300, mirrors=custom == "fingerprinter")
    fingerprinter = "tests.project.spiders.wide.PathFingerprinter"
    options = {
        "fingerprinter": {"REQUEST_FINGERPRINTER_CLASS": fingerprinter},
        "download_slot": {"args": {"slots": 11}},
    }
    fleet.crawl(2, "wide", **options[custom])
    assert site.counts() == each_once(300)
    assert_complete(fleet, 300)


def test_each_hosts_delay_holds_for_the_fleet(fleet, site):
    # Each worker is busy for longer than the delay, so the turns must pass between them.
    site.route = lambda hit: links(delay=0.3)
    steady = {"DOWNLOAD_DELAY": 0.2, "RANDOMIZE_DOWNLOAD_DELAY": False, "CONCURRENT_REQUESTS": 3}
    fleet.crawl(3, "hosts", args={"pages": "20,20,20,20"}, **steady)
    for number in (1, 2, 3, 4):
        own = [hit for hit in site.log if hit.host == f"127.0.0.{number}" and hit.path != "/start"]
        assert len(own) == 20
        assert_paced(own, 0.2)
        assert len({hit.worker for hit in own}) > 1


def test_nothing_is_lost_through_a_resharding_and_a_workers_death(fleet, redis, site):
    site.route = web(site, 1500, delay=0.3)
    workers = fleet.start_many(3, "wide", DIST_WORKER_TIMEOUT=5)
    fleet.wait_for_hits(100)
    store = fleet.store("wide")
    keys = [place.keys["meta"] for place in store.places[:3]]
    for key in (*keys, "wide:items", "wide:stats", "wide:start_urls"):
        redis.move(key, next(node for node in redis.nodes if node is not redis.owner(key)))
    assert len(site.log) < 1400
    workers.pop().kill()
    fleet.expect("finished", *workers)
    assert_complete(fleet, 1500)


@pytest.mark.parametrize("redis", [True], indirect=True)
def test_nothing_is_lost_when_primaries_fail_over(fleet, redis, site):
    site.route = web(site, 1500, delay=0.1)
    workers = fleet.start_many(3, "wide")
    home = redis.owner(fleet.store("wide").keys["meta"])
    for victim in (next(node for node in redis.primaries if node is not home), home):
        fleet.wait_for_hits(len(site.log) + 200)
        assert len(site.log) < 1400
        victim.kill()
        wait_for(lambda: len(redis.primaries) == 3, what="a replica to take over")
    fleet.expect("finished", *workers)
    redis.client.nodes_manager.initialize()
    assert_complete(fleet, 1500)
    assert site.counts() == each_once(1500)


@pytest.mark.parametrize("redis", [True], indirect=True)
@pytest.mark.parametrize("at_home", [True, False])
def test_a_worker_that_starts_during_a_failover_waits_for_it(fleet, redis, site, at_home):
    site.route = web(site, 100)
    home = redis.owner(fleet.store("wide").keys["meta"])
    replicas = [node for node in redis.nodes if node not in redis.primaries]
    for replica in replicas:
        replica.client.config_set("cluster-replica-no-failover", "yes")
        replica.client.config_set("cluster-replica-validity-factor", 0)
    next(node for node in redis.primaries if (node is home) == at_home).kill()
    worker = fleet.start("wide")
    worker.wait_for_log("Waiting up to 60 s for it to recover")
    for replica in replicas:
        replica.client.config_set("cluster-replica-no-failover", "no")
    fleet.expect("finished", worker)
    assert site.counts() == each_once(100)


def fill(actor, count):
    for first in range(0, count, 400):
        numbers = range(first, first + 400)
        hosts = (b"www.site-%d.example" % (n % HOSTS) for n in numbers)
        ops = [
            push(b"%0100d" % n, host, 0, Order.FIFO) for n, host in zip(numbers, hosts, strict=True)
        ]
        actor.exchange(*ops)


def test_memory_is_spread_over_the_primaries(redis):
    fill(Actor(open_store(redis)), 20_000)
    sizes = [
        sum(node.client.memory_usage(key, samples=0) for key in node.client.scan_iter())
        for node in redis.nodes
    ]
    assert min(sizes) > 500_000
    assert max(sizes) < 1.5 * min(sizes)


def test_round_trips_grow_with_the_nodes_and_not_with_the_partitions(redis):
    def replies():
        return sum(node.client.info("stats")["total_writes_processed"] for node in redis.nodes)

    counts = []
    for partitions in (3, 48):
        redis.client.flushall()
        actor = Actor(open_store(redis), partitions=partitions)
        fill(actor, 400)
        before = replies()
        for number in range(10):
            ops = [push(b"%d %d" % (number, n), b"host%d" % n) for n in range(20)]
            assert actor.exchange(*ops, *actor.acks(), want=20).grants
        counts.append((replies() - before) / 10)
    assert max(counts) <= 4 * len(redis.nodes) + 1


def test_a_worker_that_wants_other_partitions_is_refused(redis):
    Actor(open_store(redis))
    with pytest.raises(DistError, match=r"DIST_PARTITIONS is 5, but .* created with 6"):
        Actor(open_store(redis), partitions=5)
    assert Actor(open_store(redis)).admission.outcome == "joins"


def test_a_partition_that_has_lost_its_data_is_not_taken_for_an_empty_one(redis):
    actor = Actor(open_store(redis))
    actor.exchange(push(b"page"), ("start_progress", 0, True))
    partition = actor.store.partition_of_host(b"a")
    redis.client.delete(*redis.client.scan_iter(partition.keys["*"]))
    assert actor.exchange().stale == "lost"
    with pytest.raises(DistError, match="has lost its part of this run"):
        Actor(open_store(redis))
