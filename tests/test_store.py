"""The store on a real Redis, without Scrapy."""

import random
import time
from collections import Counter
from dataclasses import replace

import msgpack
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from scrapy_dist.store.entry import Order
from scrapy_dist.store.failures import read_failures, retry_failures
from scrapy_dist.store.messages import HostReport, Verdict
from scrapy_dist.store.status import read_status
from tests.support.actor import Actor, open_store, push
from tests.support.waiting import wait_for

LIMIT = 3
STARTED = ("start_progress", 0, True)


def queued_payloads(store):
    """All that the keys hold, whether or not anything leads to it."""
    client, keys = store.client, store.keys
    tiers = client.hvals(keys["queue"])
    tiers += [each[2 + int.from_bytes(each[:2]) :] for each in client.zrange(keys["tiers"], 0, -1)]
    pages = [tier[abs(tier[0] - 128) + 2 :] for tier in tiers] + client.hvals(keys["pages"])
    unpacker = msgpack.Unpacker(raw=True)
    unpacker.feed(b"".join(pages))
    return [body[1:] for body in unpacker if isinstance(body, bytes)]


def values(store, name):
    return [msgpack.unpackb(each, raw=True) for each in store.client.hvals(store.keys[name])]


class Crawl(RuleBasedStateMachine):
    def __init__(self, redis):
        super().__init__()
        redis.client.flushall()
        self.store = open_store(redis)
        self.live = [Actor(self.store, concurrency=LIMIT)]
        self.dead = []
        self.accepted, self.done = set(), set()
        self.ended = False
        self.live[0].exchange(STARTED)

    def exchange(self, actor, *ops, **fields):
        reply = actor.exchange(*ops, **fields)
        assert not reply.stale
        self.ended = bool(reply.ended)
        return reply

    someone = st.runner().flatmap(lambda self: st.sampled_from(self.live))
    running = precondition(lambda self: self.live and not self.ended)

    @precondition(lambda self: len(self.live) < 3 and not self.ended)
    @rule()
    def join(self):
        self.live.append(Actor(self.store, concurrency=LIMIT))
        assert self.live[-1].admission.outcome in ("joins", "resumes")

    @running
    @rule(actor=someone, numbers=st.lists(st.integers(0, 40), max_size=8), want=st.integers(0, 6))
    def enqueue_and_claim(self, actor, numbers, want):
        payloads = [b"%d " % number * (1 + number * 7) for number in numbers]
        ops = [
            push(payload, b"host%d" % (n % 3), n % 2, list(Order)[n % 5])
            for n, payload in zip(numbers, payloads, strict=True)
        ]
        reply = self.exchange(actor, *ops, want=want, depth=0.5)
        for number, payload in enumerate(payloads, 1):
            expected = Verdict.DUPLICATE if payload in self.accepted else None
            assert reply.verdicts.get(number) == expected
            self.accepted.add(payload)

    @running
    @rule(actor=someone, ends=st.lists(st.sampled_from(["ack", "ack", "back", "fail"]), max_size=5))
    def finish(self, actor, ends):
        ops = []
        for end, (lease, (_, payload)) in zip(ends, actor.held.items(), strict=False):
            if end == "ack":
                self.done.add(payload)
                ops.append(("item", payload))
            ops.append(("fail", lease, "callback", "", "") if end == "fail" else (end, lease))
        self.exchange(actor, *ops)

    @running
    @rule(actor=someone)
    def repeat(self, actor):
        if actor.last:
            batch, reply = actor.last
            assert replace(self.store.exchange(batch), now=0) == replace(reply, now=0)

    @running
    @rule(actor=someone)
    def die(self, actor):
        actor.die()
        self.live.remove(actor)
        self.dead.append(actor)

    @running
    @rule(actor=someone)
    def leave(self, actor):
        self.exchange(actor, leave="stop")
        self.live.remove(actor)

    @running
    @rule(actor=someone)
    def reclaim_and_wake_the_dead(self, actor):
        while self.exchange(actor).more:
            pass
        for zombie in self.dead:
            reply = zombie.exchange(push(b"zombie"), ("item", b"zombie"), *zombie.acks())
            assert reply.stale == "expelled"
        self.dead = []

    @running
    @rule()
    def retry(self):
        retry_failures(self.store, [failure.id for failure in read_failures(self.store)])

    @running
    @rule()
    def vote(self):
        if len(self.accepted) > 10:  # Or most runs would end at once.
            for actor in self.live:
                self.exchange(actor, vote=self.exchange(actor).epoch)

    @precondition(lambda self: self.ended)
    @rule()
    def rest(self):
        pass

    @invariant()
    def every_entry_is_in_exactly_one_place(self):
        queued = queued_payloads(self.store)
        held = [entry[3][1:] for entry in values(self.store, "held")]
        failed = [failure.payload for failure in read_failures(self.store)]
        items = self.store.client.lrange("books:items", 0, -1)
        assert Counter(items) == Counter(self.done)
        assert Counter(queued + held + failed + items) == Counter(self.accepted)
        status = read_status(self.store)
        assert (status.queued, status.seen) == (len(queued), len(self.accepted))
        if status.state == "finished":
            assert not queued + held

    @invariant()
    def permits_stay_within_the_limit(self):
        for host in values(self.store, "hosts"):
            assert sum(dict(host[b"holders"]).values()) <= LIMIT

    def teardown(self):
        """Whatever has happened, one worker can finish the crawl."""
        if self.ended:
            return
        for actor in self.live:
            actor.die()
        last = Actor(self.store, concurrency=LIMIT)
        for _ in range(200):
            self.done |= {payload for _, payload in last.held.values()}
            items = [("item", payload) for _, payload in last.held.values()]
            epoch = last.last[1].epoch if last.last else -1
            if last.exchange(*items, *last.acks(), want=5, vote=epoch).ended:
                break
        assert read_status(self.store).state == "finished"
        self.every_entry_is_in_exactly_one_place()


def test_no_sequence_of_calls_loses_or_doubles_an_entry(redis):
    options = settings(max_examples=60, stateful_step_count=40)
    run_state_machine_as_test(lambda: Crawl(redis), settings=options)


def test_the_seen_set_stays_exact_as_it_grows(redis):
    actor, rng, known = Actor(open_store(redis)), random.Random(1), set()
    for _ in range(40):
        numbers = [rng.randrange(15_000) for _ in range(400)]
        reply = actor.exchange(*(push(b"%d" % number) for number in numbers))
        for place, number in enumerate(numbers, 1):
            assert (place in reply.verdicts) == (number in known)
            known.add(number)
    assert read_status(actor.store).seen == len(known)


def test_a_fingerprint_is_not_found_across_two_others(redis):
    actor = Actor(open_store(redis))
    prints = [b"aaaaabbbbb", b"cccccddddd", b"bbbbbccccc"]
    assert not actor.exchange(*(push(b"x", fingerprint=each) for each in prints)).verdicts


def test_higher_priority_hosts_go_first_and_equals_take_turns(redis):
    actor, order = Actor(open_store(redis)), []
    hosts = [(b"a", 0), (b"a", 0), (b"b", 0), (b"b", 0), (b"c", 1), (b"c", 1), (b"d", -1)]
    actor.exchange(*(push(b"%d" % n, host, priority) for n, (host, priority) in enumerate(hosts)))
    for _ in hosts:
        actor.exchange(*actor.acks(), want=1)
        order += [host for host, _ in actor.held.values()]
    assert b"".join(order) == b"ccababd"


def test_a_worker_with_open_downloads_can_take_the_next_turn_on_a_delayed_host(redis):
    actor = Actor(open_store(redis), delay=0.01)
    actor.exchange(*(push(b"%d" % number) for number in range(5)))
    for open_ in range(1, 5):
        actor.exchange(want=10, depth=4)
        assert len(actor.held) == open_
        actor.exchange(hosts=[HostReport(b"a", open_, open_, 0, False, 0, -1)])


def test_an_idle_host_leaves_nothing_behind(redis):
    actor = Actor(store := open_store(redis), delay=0.2)
    actor.exchange(push(b"1"), want=1)
    rest = HostReport(b"a", 0, 0, 0, False, time.time() + 0.2, -1)
    actor.exchange(*actor.acks(), hosts=[rest])
    keys = [store.keys[name] for name in ("hosts", "ready", "resting", "permits", "queue", "held")]
    assert redis.client.exists(*keys) == 2
    wait_for(lambda: actor.exchange() and not redis.client.exists(*keys))


def test_the_failed_list_is_bounded_and_counts_the_rest(redis):
    actor = Actor(open_store(redis))
    for _ in range(11):
        reply = actor.exchange(*[("fail", 0, "callback", "", "")] * 1000)
    assert (reply.failed, reply.failed_dropped) == (10_000, 1000)
    assert redis.client.zcard(actor.store.keys["failed"]) == 10_000


def test_a_worker_whose_permits_are_all_in_use_leaves_the_turn_to_another(redis):
    store = open_store(redis)
    busy, other = (Actor(store, concurrency=2, delay=0.001) for _ in range(2))
    other.exchange(want=5)
    busy.exchange(*(push(b"%d" % number) for number in range(9)), want=1)
    busy.exchange(hosts=[HostReport(b"a", 1, 1, 0, False, 0, -1)])
    assert not any(grant.turn for grant in busy.exchange(want=5).grants)
    assert [grant.turn for grant in other.exchange(want=5).grants] == [True]
