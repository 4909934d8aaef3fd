"""The failed list."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from heapq import merge
from typing import Any, cast

from scrapy_dist.store import scripts
from scrapy_dist.store.crawl import Store

REASONS = (
    "download",
    "callback",
    "pipeline",
    "undecodable",
    "bad_seed",
    "killed_workers",
    "local_request_lost",
    "partition_rewound",
)

_STEP = 100


@dataclass
class Failure:
    id: int
    time: datetime
    reason: str
    error: str
    url: str  # Empty if the store set it aside: only the payload says what it was.
    payload: bytes | None
    retryable: bool


def read_failures(store: Store, *, newest_first: bool = False) -> Iterator[Failure]:
    places = store.places
    lists = (_read_place(each, len(places), newest_first) for each in places)
    return merge(*lists, key=lambda each: each.time, reverse=newest_first)


def _read_place(store: Store, places: int, backwards: bool) -> Iterator[Failure]:
    read: Any = store.client.zrevrangebyscore if backwards else store.client.zrangebyscore
    after, end = ("+inf", "-inf") if backwards else ("-inf", "+inf")
    while records := read(store.keys["failed"], f"({after}", end, start=0, num=_STEP):
        for packed in cast("list[bytes]", records):
            record = scripts.named(scripts.unpack(packed))
            after = record["id"]
            yield Failure(
                id=record["id"] * places + store.place,
                time=datetime.fromtimestamp(record["time"], UTC),
                reason=record["reason"].decode(),
                error=record["error"].decode(errors="replace"),
                url=record.get("url", b"").decode(errors="replace"),
                payload=record["request"][2][1:] if "request" in record else None,
                retryable="request" in record or "seed" in record,
            )


def retry_failures(store: Store, ids: Iterable[int]) -> int:
    places, moved = store.places, 0
    by_place: dict[Store, list[int]] = defaultdict(list)
    for id_ in ids:
        by_place[places[id_ % len(places)]].append(id_ // len(places))
    for place, own in by_place.items():
        for first in range(0, len(own), _STEP):
            count = place.call("retry", ids=own[first : first + _STEP])
            if count and place is not store:
                store.call("retry", ids=[], reopen=True)
            moved += count
    return moved
