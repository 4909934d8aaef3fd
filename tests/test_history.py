"""The run's progress over time."""

import signal
from itertools import pairwise

import pytest

from scrapy_dist.store import scripts
from scrapy_dist.store.history import (
    Rates,
    progress_op,
    rates_between,
    read_history,
    read_latest,
    read_rates,
)
from tests.support.actor import Actor, open_store
from tests.support.history import record_past
from tests.support.site import tree
from tests.support.waiting import wait_for


def test_workers_that_join_and_leave_add_up_and_a_new_run_starts_afresh(fleet, site):
    site.route = tree(300, delay=0.05)
    alone = {"env": {"PLAIN": "1"}, "SCHEDULER": "scrapy_dist.scheduler.Scheduler"}
    store = fleet.store("tree")
    first = fleet.start("tree", CONCURRENT_REQUESTS=1, **alone)
    wait_for(lambda: read_rates(store).pages > 0 and read_latest(store).backlog > 0)
    first.signal(signal.SIGTERM)
    first.wait()
    assert read_latest(store)[1:3] == (len(site.log), len(fleet.items()))
    assert read_rates(store) == Rates()

    fleet.crawl(2, "tree", **alone)
    history = read_history(store)
    assert (history[0][1:], history[-1][1:]) == ((0, 0, 0), (300, 300, 0))
    assert all(a.time <= b.time and a.pages <= b.pages for a, b in pairwise(history))

    site.route = tree(5)
    fleet.crawl(1, "tree", **alone)
    assert read_history(store)[0].time > history[-1].time
    assert read_latest(store)[1:] == (5, 5, 0)


def test_an_idle_worker_reports_its_last_pages_and_then_nothing(fleet, site):
    site.route = tree(20)
    fleet.start("tree", DIST_KEEP_ALIVE=True)
    store = fleet.store("tree")
    wait_for(lambda: read_latest(store)[1:] == (20, 20, 0))
    stored = fleet.redis.client.lrange(store.keys["history:recent"], 0, -1)
    wait_for(lambda: read_rates(store, window=1) == Rates())
    assert fleet.redis.client.lrange(store.keys["history:recent"], 0, -1) == stored
    assert read_history(store)[-1].time > scripts.unpack(stored[-1])[0]


def test_reports_count_once_outlive_their_worker_and_leave_the_epoch_alone(redis):
    store = open_store(redis)
    assert (read_history(store), read_rates(store)) == ([], Rates())
    first, second = Actor(store), Actor(store)
    epoch = first.exchange().epoch
    assert first.exchange(progress_op(7, 3, 40, 1)).epoch == epoch
    store.exchange(first.last[0])
    first.die()
    second.exchange(progress_op(1, 1, 39, 1))
    assert read_latest(store)[1:] == (8, 4, 39)
    second.die()
    Actor(store, flush=True)
    assert read_history(store) == []


def test_a_long_run_is_bounded_fine_at_its_end_and_even_over_the_rest(redis):
    store = open_store(redis)
    Actor(store)
    day = 86400
    ages = [*range(30 * day, 600, -900), *range(600, -1, -1)]
    record_past(store, [(b, 10 * (a - b), a - b, 5, a - b) for a, b in pairwise(ages)])
    history = read_history(store)
    assert len(history) <= 1101
    assert history[0][1:] == (0, 0, 0)
    assert history[-1][1:] == (300 * day, 30 * day, 5)
    assert max(b.time - a.time for a, b in pairwise(history)) < 30 * day / 100
    assert max(b.time - a.time for a, b in pairwise(history[-590:])) < 2
    assert read_rates(store, window=300)[:2] == pytest.approx((10, 1), rel=0.1)


def test_a_silence_has_no_rate(redis):
    store = open_store(redis)
    Actor(store)
    record_past(store, [(100, 50, 0, 0, 1), (0, 50, 0, 0, 1)])
    history = read_history(store)
    assert rates_between(history, history[1].time, history[1].time + 90).pages == 0


def test_a_pool_counts_each_item_once(fleet, site):
    assert fleet.command("dist", "run", "tree", "-n", 2, "-o", "all.jl").returncode == 0
    assert read_latest(fleet.store("tree"))[1:] == (200, 200, 0)
