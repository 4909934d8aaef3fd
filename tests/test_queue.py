"""A host's queue in Redis, against a sorted list."""

import random

import pytest

from scrapy_dist.store.entry import Order
from scrapy_dist.store.peeking import next_hosts, queued_requests
from scrapy_dist.store.status import Survey
from tests.support.actor import Actor, open_store, push

KEYS = ("queue", "tiers", "pages")


def start(redis):
    return Actor(open_store(redis), concurrency=1000, partitions=1)


def missing_keys(store):
    return [key.rpartition(b":")[2] for place in Survey(store).places for key in place["missing"]]


@pytest.mark.parametrize("seed", range(20))
def test_a_host_shows_and_gives_out_its_requests_in_order(redis, seed):
    rng, actor, model, count = random.Random(seed), start(redis), [], 0
    partition = actor.store.partition_of_host(b"a")
    priorities = rng.sample([-70_000, -256, -255, -1, 0, 1, 255, 256, 2**70], rng.randint(1, 4))
    orders = rng.sample(list(Order), rng.randint(1, 3))
    sizes = rng.choice([(0, 20), (100, 200), (1, 900), (1000, 5000)])
    # Names that begin like this host's must not get in its way.
    for neighbour in (b"", b"a\x80", b"ab"):
        actor.exchange(*(push(neighbour + b"!%d" % n, neighbour, -(2**80) - n) for n in range(3)))
    for turn in range(1000):
        ops = []
        for _ in range(rng.randint(0, 40) if turn < 30 else 0):
            count, priority, order = count + 1, rng.choice(priorities), rng.choice(orders)
            payload = b"%d " % count + rng.randbytes(rng.randint(*sizes))
            model.append((-priority, order, -count if order % 2 else count, payload))
            ops.append(push(payload, priority=priority, order=order))
        model.sort()
        want = min(rng.randint(0, 35), len(model))
        actor.exchange(*ops, *actor.acks(), want=want)
        shown = [each.payload for each in queued_requests(partition, b"a")]
        assert [payload for _, payload in actor.held.values()] + shown == [e[3] for e in model]
        assert len(actor.held) == want
        assert not missing_keys(actor.store)
        del model[:want]
        if turn >= 30 and not model:
            break
    actor.exchange(want=100)
    assert not redis.client.exists(*(partition.keys[name] for name in KEYS))
    assert not missing_keys(actor.store)


@pytest.mark.parametrize("order", [Order.LIFO, Order.FIFO])
def test_a_long_queue_adds_nothing_that_must_be_searched(redis, order):
    actor, payloads = start(redis), [b"%01500d" % number for number in range(600)]
    partition = actor.store.partition_of_host(b"a")
    for first in range(0, 600, 100):
        step = enumerate(payloads[first : first + 100])
        actor.exchange(*(push(each, priority=-(n % 2), order=order) for n, each in step))
    assert redis.client.zcard(partition.keys["tiers"]) == 1
    actor.exchange(want=600)
    step = -1 if order is Order.LIFO else 1
    expected = payloads[::2][::step] + payloads[1::2][::step]
    assert [payload for _, payload in actor.held.values()] == expected


def test_hosts_that_cannot_be_claimed_are_shown_after_those_that_can(redis):
    actor = Actor(open_store(redis), concurrency=1, partitions=1)
    actor.exchange(*(push(b"%d" % n, b"host%d" % (n % 5)) for n in range(10)), want=3)
    busy = {host for host, _ in actor.held.values()}
    partition = actor.store.partition_of_host(b"host0")
    assert set(next_hosts(partition, 20)[2:]) == busy
    assert len(set(next_hosts(partition, 4)) & busy) == 2


@pytest.mark.parametrize("name", KEYS)
def test_status_names_the_part_of_the_queue_that_is_gone(redis, name):
    actor = start(redis)
    actor.exchange(*(push(b"%01500d" % n, priority=n % 2) for n in range(6)))
    redis.client.delete(actor.store.partition_of_host(b"a").keys[name])
    assert missing_keys(actor.store) == [name.encode()]
