"""The seen-set, as seen from outside a worker."""

from dataclasses import dataclass

from scrapy_dist.store import scripts
from scrapy_dist.store.crawl import Store

_BYTES_EACH = {"exact": 12.2, "bloom": 4.7}


@dataclass(frozen=True)
class SeenState:
    kind: str  # DIST_SEEN
    count: int
    miss_rate: float  # The chance that a new URL is taken for a seen one. 0 if exact.
    ttl: float | None  # DIST_SEEN_TTL
    bytes: int  # An estimate, from the count.


def read_seen(store: Store) -> SeenState:
    found = [scripts.named(scripts.unpack(each.call("seen_state"))) for each in store.places]
    kind, count = found[0]["kind"].decode(), sum(each["count"] for each in found)
    # A URL is looked up in one partition, and new URLs spread as the old ones have.
    miss_rate = sum(each["miss_rate"] * each["count"] for each in found) / max(count, 1)
    ttl = found[0]["ttl"] or None
    return SeenState(kind, count, miss_rate, ttl, round(count * _BYTES_EACH[kind]))
