"""The failed list."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import cast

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


def read_failures(store: Store) -> Iterator[Failure]:
    after = 0
    while records := store.client.zrangebyscore(
        store.keys["failed"], f"({after}", "+inf", start=0, num=_STEP
    ):
        for packed in cast("list[bytes]", records):
            record = scripts.named(scripts.unpack(packed))
            after = record["id"]
            yield Failure(
                id=after,
                time=datetime.fromtimestamp(record["time"], UTC),
                reason=record["reason"].decode(),
                error=record["error"].decode(errors="replace"),
                url=record.get("url", b"").decode(errors="replace"),
                payload=record["request"][2][1:] if "request" in record else None,
                retryable="request" in record or "seed" in record,
            )


def retry_failures(store: Store, ids: Iterable[int]) -> int:
    remaining = iter(ids)
    moved = 0
    while step := list(islice(remaining, _STEP)):
        moved += store.call("retry", ids=step)
    return moved
