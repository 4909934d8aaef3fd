"""What a partition says of itself, in one field that is cheap to read."""

from typing import TYPE_CHECKING, NamedTuple

from scrapy_dist.store import scripts
from scrapy_dist.store.transport import Call

if TYPE_CHECKING:
    from scrapy_dist.store.crawl import Store


class Summary(NamedTuple):
    """Written by `save_crawl` in lib/crawl.lua."""

    run: int = 0
    queued: int = 0
    empty: bool = True  # Nothing is queued, delayed or held.
    parked: bool = False
    top: bytes = b""  # The best priority among the hosts that are ready.
    rested_at: float = 0  # When the first resting host is due; 0 for none.
    delayed_to: float = 0
    limits_version: int = 0
    failed: int = 0
    failed_dropped: int = 0


def summary_calls(partitions: list["Store"]) -> list[Call]:
    metas = [partition.keys["meta"].encode() for partition in partitions]
    return [Call(meta, ("HGET", meta, "summary")) for meta in metas]


def read_summary(packed: bytes | None) -> Summary:
    return Summary._make(scripts.unpack(packed)) if packed else Summary()
