"""Reads queued requests without taking them. lib/queue.lua describes the tiers and pages."""

from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from itertools import count as counting
from typing import Any, NamedTuple, cast

import msgpack

from scrapy_dist.store import scripts
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.entry import Claim

_NUMBER_BYTES = 7
_STEP = 200


class Waiting(NamedTuple):
    host: bytes
    priority: bytes  # Sorts in fetch order.
    payload: bytes
    wait: float | None = None


def next_hosts(partition: Store, count: int) -> list[bytes]:
    """Up to `count` hosts that are next in line; if those are few, others that have a queue."""
    ready = cast("list[bytes]", partition.client.zrange(partition.keys["ready"], 0, count - 1))
    names = dict.fromkeys(place[len(_priority(place)) + _NUMBER_BYTES :] for place in ready)
    others = partition.client.hscan_iter(partition.keys["queue"], count=min(count, _STEP))
    while len(names) < count and (other := next(others, None)):
        names[other[0]] = None
    return list(names)


def queued_requests(partition: Store, host: bytes) -> Iterator[Waiting]:
    """In fetch order. What workers take meanwhile may be left out."""
    for tier in _tiers(partition, host):
        rank = _rank(tier)
        first, last, *front = _values(tier[len(rank) :])
        numbers = range(last, first - 1, -1) if rank[-1] % 2 else range(first, last + 1)
        pages = (_page(partition, _prefix(host) + rank + b"%d" % number) for number in numbers)
        for body in chain(front, chain.from_iterable(pages)):
            yield Waiting(host, rank[:-1], Claim(0, body).payload)


def delayed_requests(partition: Store) -> Iterator[Waiting]:
    now = scripts.named(scripts.unpack(partition.call("status"))).get("now", 0)
    for first in counting(0, _STEP):
        step = partition.client.zrange(
            partition.keys["delayed"], first, first + _STEP - 1, withscores=True
        )
        if not step:
            return
        for packed, due in cast("list[tuple[bytes, float]]", step):
            _, host, rank, body = scripts.unpack(packed)[:4]
            yield Waiting(host, rank[:-1], Claim(0, body).payload, round(max(0, due - now), 3))


def _tiers(partition: Store, host: bytes) -> Iterator[bytes]:
    client, prefix = partition.client, _prefix(host)
    tier = cast("bytes | None", client.hget(partition.keys["queue"], host))
    while tier:
        yield tier
        low, high = (b"(%s%s\xff" % (prefix, rank) for rank in (_rank(tier), b""))
        found = client.zrangebylex(partition.keys["tiers"], low, high, start=0, num=1)
        tier = cast("bytes", found[0])[len(prefix) :] if found else None


def _page(partition: Store, field: bytes) -> list[bytes]:
    page = cast("bytes | None", partition.client.hget(partition.keys["pages"], field))
    return _values(page or b"")


def _values(packed: bytes) -> list[Any]:
    return list(msgpack.Unpacker(BytesIO(packed), raw=True, max_buffer_size=0))


def _prefix(host: bytes) -> bytes:
    return len(host).to_bytes(2) + host


def _priority(text: bytes) -> bytes:
    return text[: 1 + abs(text[0] - 128)]


def _rank(text: bytes) -> bytes:
    return text[: len(_priority(text)) + 1]
