"""Bytes in Redis for each seen URL and queued request, and the cost of a claim by host count."""

import argparse
import os
import random
import re
import statistics
import tempfile
from pathlib import Path

import scrapy

from scrapy_dist.worker.codec.classes import Classes
from scrapy_dist.worker.codec.requests import Codec, Notes
from tests.support.actor import Actor, open_store, push
from tests.support.redis_server import RedisServer


class Shop(scrapy.Spider):
    name = "shop"

    def parse_product(self, response):
        pass


def real_looking_requests(count, spider, hosts=2000):
    """Ten links a page, one in five to another host. Words come from Python's own source."""
    rng = random.Random(1)
    source = "".join(
        path.read_text() for path in sorted(Path(os.__file__).parent.glob("[a-f]*.py"))
    )
    words = sorted(set(re.findall(r"\b[a-z]{3,11}\b", source)))
    endings = ("com", "org", "co.uk", "de", "io", "net")
    names = [
        f"{rng.choice(('www.', 'shop.', ''))}{''.join(rng.sample(words, 2))}.{rng.choice(endings)}"
        for _ in range(hosts)
    ]

    def url(host):
        one, two, slug = *rng.sample(words, 2), "-".join(rng.sample(words, rng.randint(2, 6)))
        path = rng.choice(
            (
                f"{one}/{slug}",
                f"{rng.randint(2005, 2026)}/{rng.randint(1, 12):02}/{slug}.html",
                f"{one}/{two}/{slug}-{rng.randrange(10**8)}",
                f"search?q={one}+{two}&page={rng.randint(1, 99)}&sort={rng.choice(words)}",
                f"{one}/{rng.randbytes(8).hex()}?ref={two}",
            )
        )
        return f"https://{host}/{path}"

    for number in range(count):
        if number % 10 == 0:
            home = rng.choice(names)
            parent, depth = scrapy.Request(url(home)), rng.randint(1, 9)
            parent_id = getattr(parent, "id", 0) ^ rng.getrandbits(100)  # Made on another worker.
        host = rng.choice(names) if rng.random() < 0.2 else home
        options = {"headers": {"Referer": parent.url}, "meta": {"depth": depth}}
        yield host, scrapy.Request(url(host), spider.parse_product, parent_id=parent_id, **options)


def used_memory(redis):
    return redis.client.info("memory")["used_memory"]


def measure_memory(redis, count):
    spider, actor = Shop(), Actor(open_store(redis))
    codec, ops, text = Codec(spider, Classes([])), [], 0
    for host, request in real_looking_requests(count, spider):
        ops.append(push(codec.encode(request, Notes()), host.encode()))
        text += len(request.url)
        if len(ops) == 200:
            actor.exchange(*ops)
            ops = []
    keys = actor.store.keys
    print(f"{count:,} requests; mean URL {text / count:.0f} bytes, and a Referer as long")
    for name, deleted in {
        "seen URL": ["seen"],
        "queued request": ["queue", "hosts", "ready"],
    }.items():
        before = used_memory(redis)
        redis.client.delete(*(keys[each] for each in deleted))
        print(f"bytes per {name}: {(before - used_memory(redis)) / count:.1f}")


def measure_claims(redis, hosts):
    redis.client.flushall()
    actor = Actor(open_store(redis))
    for first in range(0, 200_000, 400):
        numbers = range(first, first + 400)
        actor.exchange(*(push(b"%0120d" % n, b"host%d.example" % (n % hosts)) for n in numbers))
    times = []
    for _ in range(20):
        redis.client.config_resetstat()
        for _ in range(50):
            actor.exchange(*actor.acks(), want=16, slots=16)
        times.append(redis.client.info("commandstats")["cmdstat_evalsha"]["usec_per_call"])
    print(f"{hosts:,} hosts: {statistics.median(times):.0f} µs to acknowledge 16 and claim 16")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1_000_000)
    count = parser.parse_args().count
    with tempfile.TemporaryDirectory() as directory, RedisServer(directory) as redis:
        measure_memory(redis, count)
        for hosts in (100, 100_000):
            measure_claims(redis, hosts)


if __name__ == "__main__":
    main()
