"""Reads queued requests without taking them. lib/queue.lua describes the pages."""

from collections.abc import Iterator
from itertools import count as counting
from typing import NamedTuple, cast

import msgpack

from scrapy_dist.store import scripts
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.entry import Claim

_NUMBER_BYTES = 7
_DELAYED_STEP = 200


class Waiting(NamedTuple):
    host: bytes
    priority: bytes  # Sorts in fetch order.
    payload: bytes
    wait: float | None = None


def next_hosts(partition: Store, count: int) -> list[bytes]:
    """Up to `count` hosts that are next in line; if those are few, others that have a queue."""
    ready = cast("list[bytes]", partition.client.zrange(partition.keys["ready"], 0, count - 1))
    names = dict.fromkeys(place[len(_priority(place)) + _NUMBER_BYTES :] for place in ready)
    low = b"-"
    while len(names) < count and (page := _first_page(partition, low, b"+")):
        name = page[2 : 2 + int.from_bytes(page[:2])]
        names[name], low = None, b"(" + _prefix(name) + b"\xff"
    return list(names)


def queued_requests(partition: Store, host: bytes) -> Iterator[Waiting]:
    prefix = _prefix(host)
    low = b"[" + prefix
    while page := _first_page(partition, low, b"(" + prefix + b"\xff"):
        priority, low = _priority(page[len(prefix) :]), b"(" + page
        bodies = msgpack.Unpacker(raw=True)
        bodies.feed(page[len(prefix) + len(priority) + 1 + _NUMBER_BYTES :])
        yield from (Waiting(host, priority, Claim(0, body).payload) for body in bodies)


def delayed_requests(partition: Store) -> Iterator[Waiting]:
    now = scripts.named(scripts.unpack(partition.call("status"))).get("now", 0)
    for first in counting(0, _DELAYED_STEP):
        step = partition.client.zrange(
            partition.keys["delayed"], first, first + _DELAYED_STEP - 1, withscores=True
        )
        if not step:
            return
        for packed, due in cast("list[tuple[bytes, float]]", step):
            _, host, rank, body = scripts.unpack(packed)[:4]
            yield Waiting(host, rank[:-1], Claim(0, body).payload, round(max(0, due - now), 3))


def _first_page(partition: Store, low: bytes, high: bytes) -> bytes | None:
    pages = partition.client.zrangebylex(partition.keys["queue"], low, high, start=0, num=1)
    return cast("bytes", pages[0]) if pages else None


def _prefix(host: bytes) -> bytes:
    return len(host).to_bytes(2) + host


def _priority(text: bytes) -> bytes:
    return text[: 1 + abs(text[0] - 128)]
