"""A spread crawl's protocol on a real Redis, with the workers' calls shuffled one by one."""

import random
from collections import Counter

import pytest

from scrapy_dist.store.crawl import Application
from scrapy_dist.store.messages import Batch, HostReport
from scrapy_dist.store.spread.layout import key_near_host, key_position
from scrapy_dist.store.spread.session import Session
from scrapy_dist.store.status import read_status
from tests.support.actor import key, open_store, push

PAGES, SEEDS, LIMIT = 40, 6, 2


def page_push(number):
    """Every third page is unfiltered, and so would be fetched as often as it is stored."""
    fingerprint = b"" if number % 3 == 0 else key(number)
    return push(b"%d" % number, b"host%d" % (number % 7), fingerprint=fingerprint)


def links(number):
    children = [each for each in (2 * number + SEEDS, 2 * number + SEEDS + 1) if each < PAGES]
    return [*children, 1, 2]


class Crawler:
    """`calls` yields before each call to Redis, so that others can come in between."""

    def __init__(self, redis, chance, name):
        self.store, self.chance, self.id = open_store(redis), chance, name
        self.admission = self.store.join(Application(name, 1000, partitions=3, concurrency=LIMIT))
        self.saw_idle = False
        self.calls = self._crawl()

    def _crawl(self):
        batch = Batch(self.admission.run, self.id, 0, 1000)
        session, ops, hosts, vote = Session(self.store, batch), [], set(), -1
        while True:
            batch = Batch(batch.run, self.id, 0, 1000, [*ops, ("start_progress", 0, True)])
            batch.hosts = [HostReport(host, 0, 0, 0, False, 0, -1) for host in hosts]
            batch.can_lead, batch.vote, batch.slots = True, vote, 8
            batch.want, batch.want_seeds, batch.seed_backlog = self.chance.randrange(5), 2, 4
            if self.chance.random() < 0.03:
                batch.leave = "stop"
            reply = yield from self._run(session.exchange(batch))
            if reply.stale or reply.ended or batch.leave:
                return
            self.saw_idle |= reply.idle_for >= 0
            vote = reply.epoch if reply.idle_for >= 0 else -1
            ops, hosts = [], {grant.host for grant in reply.grants}
            for lease, number, data in reply.seeds:
                ops += [page_push(int(data)), ("ack", lease), ("seed_done", number)]
            for claim in (claim for grant in reply.grants for claim in grant.claims):
                ops += [*map(page_push, links(int(claim.payload))), ("item", claim.payload)]
                ops.append(("ack", claim.lease))

    def _run(self, rounds):
        results = None
        while True:
            try:
                calls = rounds.send(results)
            except StopIteration as end:
                return end.value
            results = [None] * len(calls)
            for _ in range(1 + (self.chance.random() < 0.15)):  # The replies may get lost.
                for number in self.chance.sample(range(len(calls)), len(calls)):
                    yield
                    (results[number],) = self.store.transport.run([calls[number]])

    def time_out(self):
        self.store.client.zadd(self.store.keys["workers"], {self.id: 1}, xx=True)


def crawl_with_faults(redis, seed):
    chance = random.Random(seed)
    redis.client.flushall()
    redis.client.rpush("books:start_urls", *range(SEEDS))
    crawlers, zombies, joined, deaths = [], [], 0, 0
    for _ in range(20_000):
        if len(crawlers) < 3:
            joined += 1
            newcomer = Crawler(redis, chance, b"%012d" % joined)
            if joined > 1 and newcomer.admission.outcome not in ("joins", "resumes"):
                return
            crawlers.append(newcomer)
        crawler = chance.choice(crawlers + zombies)
        # Fewer deaths than would put a request on the failed list.
        if crawler in crawlers and deaths < 6 and chance.random() < 0.01:
            deaths += 1
            crawler.time_out()
            crawlers.remove(crawler)
            zombies += [crawler] * (chance.random() < 0.5)
            continue
        for _ in range(chance.choice([1, 1, 1, 20])):
            if next(crawler.calls, "over") == "over":
                (crawlers if crawler in crawlers else zombies).remove(crawler)
                break
        if crawler.saw_idle:
            assert redis.client.llen("books:items") == PAGES
        if read_ended(crawler.store):
            return
    raise AssertionError("The crawl did not end")


def read_ended(store):
    return b"finished" in store.client.hget(store.keys["meta"], "crawl")


@pytest.mark.parametrize("first_seed", [0, 100])
def test_no_order_of_calls_loses_or_doubles_a_page_or_ends_early(redis, first_seed):
    for seed in range(first_seed, first_seed + 12):
        crawl_with_faults(redis, seed)
        items = Counter(map(int, redis.client.lrange("books:items", 0, -1)))
        assert items == Counter(range(PAGES)), seed
        status = read_status(open_store(redis))
        assert (status.state, status.queued, status.in_flight) == ("finished", 0, 0), seed


def test_a_key_moves_to_its_hosts_partition_and_stays_distinct():
    chance = random.Random(1)
    for partitions in (1, 2, 3, 12, 1000, 1024):
        keys = [chance.randbytes(8) + tail for tail in (b"\0\0", b"\xff\xff", b"ab") * 50]
        moved = [key_near_host(each, b"example.com", partitions) for each in keys]
        assert len({key_position(each, partitions) for each in moved}) == 1
        assert [each[:8] for each in moved] == [each[:8] for each in keys]
        assert {len(each) for each in moved} == {10}
