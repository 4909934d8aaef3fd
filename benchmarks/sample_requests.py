"""Requests as a broad crawl makes them, for the benchmarks that fill Redis."""

import os
import random
import re
from pathlib import Path

import scrapy

from scrapy_dist.worker.codec.classes import Classes
from scrapy_dist.worker.codec.requests import Codec, Notes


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


def encoded_requests(count):
    """Returns each one's host and payload, and the mean length of their URLs."""
    spider = Shop()
    codec, encoded, text = Codec(spider, Classes([])), [], 0
    for host, request in real_looking_requests(count, spider):
        encoded.append((host.encode(), codec.encode(request, Notes())))
        text += len(request.url)
    return encoded, text / count
