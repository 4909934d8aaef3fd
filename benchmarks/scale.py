"""10 million seen URLs and 2 million queued requests: memory, misses, script times and a reset."""

import argparse
import math
import multiprocessing
import random
import statistics
import tempfile
import time
from itertools import cycle, islice

from redis import Redis

from benchmarks.sample_requests import encoded_requests
from scrapy_dist.store.reset import reset
from scrapy_dist.store.seen import read_seen
from scrapy_dist.worker.outbox import Commit, Outbox, batch_size
from tests.support.actor import Actor, open_store, push
from tests.support.redis_server import RedisServer

SEEN, QUEUED = 10_000_000, 2_000_000
DISTINCT_BODIES = 50_000  # Redis stores each copy in full, and encoding them all takes minutes.
FLOOR = 10_000  # A filter of fewer URLs has too few pages to even out the allocator's rounding.
LIMIT = 10_000  # µs
SLOWLOG = ("--slowlog-log-slower-than", "1000")


class Crawl:
    """Fills a crawl through exchange.lua, in batches as large as a worker's."""

    def __init__(self, redis, kind, ttl, requests):
        self.client, self.store = redis.client, open_store(redis)
        self.actor = Actor(self.store, seen=kind, seen_ttl=ttl)
        self.batch = batch_size(kind, ttl)
        self.offered = self.queued = 0
        self.script_count = 0
        self.slow = []
        self.worst_bytes = 0
        self._weigh_at = FLOOR if kind == "bloom" else math.inf
        self._requests = cycle(requests)
        self._random = random.Random(1)

    def _keys(self, count):
        self.offered += count
        return [self._random.randbytes(10) for _ in range(count)]

    def pushes(self, count):
        pairs = zip(islice(self._requests, count), self._keys(count), strict=True)
        return [push(body, host, fingerprint=key) for (host, body), key in pairs]

    def exchange(self, *ops, **fields):
        self.script_count += 1
        self.queued = self.actor.exchange(*ops, **fields).queued
        if self.script_count % 50 == 0:
            self.read_slowlog()
        if self.offered >= self._weigh_at:
            self._weigh_at = self.offered * 1.05
            self.worst_bytes = max(self.worst_bytes, self.seen_bytes() / self.offered)

    def read_slowlog(self):
        entries = self.client.slowlog_get(-1)
        self.client.slowlog_reset()
        self.slow += [each["duration"] for each in entries if each["command"].startswith(b"EVAL")]

    def grow(self, seen, queued):
        """The queue comes last, so that its pushes meet the seen-set at its largest."""
        while (left := seen - self.offered - (queued - self.queued)) > 0:
            self.exchange(("inherit", self._keys(min(left, self.batch)), []))
        self.client.hdel(self.store.keys["seen"], "inherited")  # It was no migration.
        while (left := queued - self.queued) > 0:
            self.send(self.pushes(min(left, 5000)))

    def send(self, ops, **fields):
        """In the batches that a worker would make of them, with ten to a page."""
        outbox = Outbox(self.batch)
        for first in range(0, len(ops), 10):
            outbox.add(Commit(ops[first : first + 10]))
        while outbox.size:
            batch = [op for commit in outbox.take() for op in commit.ops]
            self.exchange(*batch, *self.actor.acks(), **fields)

    def trade_at_full_size(self):
        """Each full batch also acknowledges all that is held, and claims as much as one can."""
        self.send(self.pushes(50_000), want=300)

    def trade(self):
        self.actor.exchange(*self.pushes(16), *self.actor.acks(), want=16, slots=16)

    def seen_bytes(self):
        names = set(self.client.scan_iter(self.store.keys["seen*"], count=1000))
        with self.client.pipeline(transaction=False) as pipeline:
            for name in names:
                pipeline.memory_usage(name, samples=0)
            return sum(pipeline.execute())


def script_costs(calls):
    """For each client and call, the median of 100 means. They take turns, against drift."""
    costs = [[] for _ in calls]
    for _ in range(100):
        for own, (client, call) in zip(costs, calls, strict=True):
            client.config_resetstat()
            for _ in range(25):
                call()
            stats = client.info("commandstats")
            took = stats.pop("cmdstat_evalsha")["usec_per_call"]
            own.append((took, sum(each["calls"] for each in stats.values()) // 25))
    medians = (map(statistics.median, zip(*own, strict=True)) for own in costs)
    return [f"{took:.0f} µs and {commands:.0f} commands" for took, commands in medians]


def used_memory(client):
    info = client.info("memory")
    return info["used_memory"] - info["mem_clients_normal"]


def ping_until(url, ready, stop, longest):
    with Redis.from_url(url) as client:
        client.ping()
        ready.set()
        while not stop.is_set():
            began = time.perf_counter()
            client.ping()
            longest.value = max(longest.value, time.perf_counter() - began)
            time.sleep(0.0005)


def longest_wait(redis, action):
    """Of another process's PING, in ms."""
    ready, stop = multiprocessing.Event(), multiprocessing.Event()
    longest = multiprocessing.Value("d")
    other = multiprocessing.Process(target=ping_until, args=(redis.url, ready, stop, longest))
    other.start()
    try:
        ready.wait(30)
        action()
    finally:
        stop.set()
        other.join()
    return longest.value * 1000


def measure_reset(redis, crawl):
    def reset_and_free():
        reset(crawl.store)
        while redis.client.info("memory")["lazyfree_pending_objects"]:
            time.sleep(0.01)

    crawl.actor.die()
    began = time.monotonic()
    stall = longest_wait(redis, reset_and_free)
    took = time.monotonic() - began
    quiet = longest_wait(redis, lambda: time.sleep(took))
    print(
        f"reset: {took:.1f} s, {redis.client.dbsize()} keys left; another client waited at most"
        f" {stall:.1f} ms ({quiet:.1f} ms on the idle server)"
    )


def fill(redis, kind, ttl, requests, share):
    crawl = Crawl(redis, kind, ttl, requests)
    empty = used_memory(redis.client)
    crawl.grow(int(SEEN * share), int(QUEUED * share))
    state, sent = read_seen(crawl.store), crawl.offered
    print(f"{sent:,} seen, {crawl.queued:,} queued")
    seen_bytes = crawl.seen_bytes()
    crawl.read_slowlog()
    # All that is not the seen-set counts for the queue, what Redis caches too.
    queue_bytes = used_memory(redis.client) - empty - seen_bytes
    print(f"  bytes per seen URL: {seen_bytes / state.count:.2f}")
    print(f"  bytes per queued request: {queue_bytes / crawl.queued:.1f}")
    if kind == "bloom" and not ttl:
        print(
            f"  new URLs taken for seen: {sent - state.count} of {sent:,};"
            f" estimated rate now: {state.miss_rate:.1e}"
        )
    if crawl.worst_bytes:
        print(f"  most bytes per seen URL, weighed at each 5% of growth: {crawl.worst_bytes:.2f}")
    return crawl


def print_slow_scripts(what, crawl):
    crawl.read_slowlog()
    times = sorted(crawl.slow) or [0]
    print(
        f"{what}: {crawl.script_count:,} scripts; those over 1 ms take"
        f" {statistics.median(times) / 1000:.1f} ms at the median and {times[-1] / 1000:.1f} at"
        f" most; {sum(each > LIMIT for each in times)} over {LIMIT // 1000} ms"
    )
    crawl.slow, crawl.script_count = [], 0


def measure(servers, kind, options, requests):
    small, large = (
        fill(redis, kind, options.ttl, requests, options.scale / part)
        for redis, part in zip(servers, (10, 1), strict=True)
    )
    print_slow_scripts("filling", large)
    tenth, full = script_costs([(each.client, each.trade) for each in (small, large)])
    print(f"push 16, acknowledge 16 and claim 16: {tenth} at a tenth, {full} in full")
    large.client.slowlog_reset()
    large.trade_at_full_size()
    print_slow_scripts("full exchanges", large)
    measure_reset(servers[1], large)


def claimer(redis, hosts, queued):
    actor = Actor(open_store(redis))
    for first in range(0, queued, 400):
        numbers = range(first, first + 400)
        actor.exchange(*(push(b"%0120d" % n, b"host%d.example" % (n % hosts)) for n in numbers))
    return redis.client, lambda: actor.exchange(*actor.acks(), want=16, slots=16)


def measure_claims(servers, scale):
    counts, queued = (100, max(100, int(100_000 * scale))), max(50_000, int(200_000 * scale))
    calls = [claimer(redis, hosts, queued) for redis, hosts in zip(servers, counts, strict=True)]
    for hosts, cost in zip(counts, script_costs(calls), strict=True):
        print(f"{hosts:,} hosts: {cost} to acknowledge 16 and claim 16")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="exact, bloom or hosts; by default all")
    parser.add_argument("--scale", type=float, default=1, help="a share of the full size")
    parser.add_argument("--ttl", type=float, default=0, help="DIST_SEEN_TTL")
    options = parser.parse_args()
    parts = options.parts or ["exact", "bloom", "hosts"]
    if unknown := set(parts) - {"exact", "bloom", "hosts"}:
        parser.error(f"no such part: {', '.join(unknown)}")
    requests, url_size = encoded_requests(min(DISTINCT_BODIES, int(QUEUED * options.scale)))
    print(f"mean URL {url_size:.0f} bytes, and a Referer as long")
    for part in parts:
        print(f"## {part}", flush=True)
        with (
            tempfile.TemporaryDirectory() as directory,
            RedisServer(f"{directory}/small", *SLOWLOG) as small,
            RedisServer(f"{directory}/large", *SLOWLOG) as large,
        ):
            if part == "hosts":
                measure_claims((small, large), options.scale)
            else:
                measure((small, large), part, options, requests)


if __name__ == "__main__":
    main()
