"""What keeps each script short, and that it holds no work back."""

import pytest

from scrapy_dist.worker.outbox import Commit, Outbox, stretch_at
from tests.support.actor import Actor, open_store, push


@pytest.mark.parametrize(
    ("per_commit", "hosts", "round_trip", "sizes"),
    [
        (1, 1, 0, [400, 200]),
        (150, 1, 0.001, [300, 300]),
        (10, 600, 0, [80] * 7 + [40]),
        (10, 600, 0.02, [160] * 3 + [120]),
        (10, 600, 5, [320, 280]),
        (600, 600, 0, [600]),
    ],
)
def test_a_batch_is_bounded_by_its_ops_and_hosts_but_splits_no_commit(
    per_commit, hosts, round_trip, sizes
):
    outbox, ops = Outbox(400), [push(b"%d" % n, b"%d" % (n % hosts)) for n in range(600)]
    for first in range(0, len(ops), per_commit):
        outbox.add(Commit(ops[first : first + per_commit]))
    stretch = stretch_at(round_trip)
    batches = [[op for commit in outbox.take(stretch) for op in commit.ops] for _ in sizes]
    assert list(map(len, batches)) == sizes
    assert ([op for batch in batches for op in batch], outbox.size) == (ops, 0)


def test_a_batch_that_names_no_host_keeps_the_bound():
    outbox = Outbox(400)
    for _ in range(600):
        outbox.add(Commit([("item", b"{}")]))
    assert len(outbox.take()) == 400


@pytest.mark.parametrize(("stretch", "sizes"), [(1, [80, 80, 40]), (2, [160, 40])])
def test_a_claim_over_many_hosts_comes_in_steps_and_asks_for_the_next(redis, stretch, sizes):
    actor = Actor(open_store(redis), partitions=1)
    actor.exchange(*(push(b"%d" % n, b"%d" % n) for n in range(200)))
    replies = [actor.exchange(want=300, stretch=stretch) for _ in sizes]
    assert [len(reply.grants) for reply in replies] == sizes
    assert [(reply.more, reply.hungry) for reply in replies[:-1]] == [(True, False)] * (
        len(sizes) - 1
    )
    assert (replies[-1].more, replies[-1].hungry, len(actor.held)) == (False, True, 200)


def test_fewer_hosts_with_long_queues_fill_a_claim(redis):
    actor = Actor(open_store(redis), partitions=1)
    actor.exchange(*(push(b"%d" % n, b"%d" % (n % 200)) for n in range(1000)))
    assert len(actor.exchange(want=240).grants) == 80
    assert len(actor.held) == 240
