"""The seen-set, as seen from outside a worker."""

from collections import defaultdict
from dataclasses import dataclass

from scrapy_dist.errors import DistError
from scrapy_dist.store import scripts
from scrapy_dist.store.crawl import Admission, Application, Store

_BYTES_EACH = {"exact": 12.2, "bloom": 4.7}
_FORGET_STEP = 20  # With "bloom", each rewrites a page in every segment.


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


def has_seen_set(store: Store) -> bool:
    return bool(store.client.exists(store.keys["seen"]))


def forget(store: Store, fingerprints: list[bytes]) -> list[bool]:
    """Returns for each whether it was in the seen-set."""
    by_partition: dict[Store, list[bytes]] = defaultdict(list)
    for fingerprint in dict.fromkeys(fingerprints):
        by_partition[store.partition_of_key(fingerprint)].append(fingerprint)
    found: dict[bytes, int] = {}
    for partition, own in by_partition.items():
        for first in range(0, len(own), _FORGET_STEP):
            some = own[first : first + _FORGET_STEP]
            found.update(zip(some, partition.call("forget", fingerprints=some), strict=True))
    # Last, or a cache could learn them again. Also if none was found: this may be a second try.
    store.call("forgotten")
    return [bool(found[fingerprint]) for fingerprint in fingerprints]


def seen_refusal(crawl: str, admission: Admission, application: Application) -> DistError:
    """For the outcome "seen"."""
    kind, ttl = admission.detail.split()
    return DistError(
        f"The seen-set of {crawl} has {_as_settings(kind, float(ttl))}, and this process has"
        f" {_as_settings(application.seen, application.seen_ttl)}. Use the same values, or set"
        " DIST_JOB to run a separate crawl. To change them, stop all workers that use this"
        " seen-set and start one with SCHEDULER_FLUSH_ON_START, which discards it and the queue."
    )


def _as_settings(kind: str, ttl: float) -> str:
    return f"DIST_SEEN = {kind!r} with " + (
        f"DIST_SEEN_TTL = {ttl:.15g}" if ttl else "no DIST_SEEN_TTL"
    )
