"""Where a crawl lives in Redis. docs/architecture.md describes each key."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import count
from urllib.parse import quote

from redis.crc import key_slot

FORMAT = 1
CLOSED = "closed"  # In place of the format while a crawl is deleted or replaced: no script runs.
FETCH_SPIDER = "dist-fetch"

# Scripts get these keys in this order, then the stats key, the items key and the seed keys.
PARTITION_KEYS = (
    "meta",
    "workers",
    "members",
    "hungry",
    "held",
    "parked",
    "queue",
    "tiers",
    "pages",
    "delayed",
    "hosts",
    "ready",
    "resting",
    "permits",
    "limits",
    "seen",
    "marks",
    "provisional",
    "cookies",
    "cookie_log",
    "drawn",
    "failed",
    "stat_rules",
)


def pattern(prefix: str) -> str:
    """For SCAN: the keys that start with `prefix`."""
    return re.sub(r"[][*?\\]", r"\\\g<0>", prefix) + "*"


@dataclass(frozen=True)
class Keys:
    prefix: str
    spider: str
    job: str | None
    stats: str
    items: str
    seeds: tuple[str, ...]
    partition: int = 0
    queue_name: str | None = None  # Tells apart crawls of one spider.
    seen_name: str | None = None  # Crawls that give the same one share a seen-set.

    def __post_init__(self) -> None:
        if self.spider == FETCH_SPIDER:  # One script trades seeds for items, so all share a slot.
            vars(self).update(stats=self["stats"], items=self["items"], seeds=(self["start_urls"],))

    def __getitem__(self, name: str) -> str:
        return f"{self.prefix}:{{{self._crawl(name)}:{self.partition}}}:{name}"

    def _crawl(self, name: str) -> str:
        # Quoted, so that spider "a:b" is not job "b" of spider "a" and no brace ends the tag.
        crawl = ":".join(quote(part, safe="") for part in (self.spider, self.job) if part)
        if name == "seen" and self.seen_name:
            crawl = "=" + quote(self.seen_name, safe="")
        elif name != "seen" and self.queue_name:
            crawl += "@" + quote(self.queue_name, safe="")
        return crawl

    def beside(self, key: bytes, name: str) -> bytes:
        """A spread crawl's key in the slot of one of the user's."""
        tag = _tag_for_slot(key_slot(key)) if b"}" in key else key
        suffix = b"" if tag == key else b":" + key
        return (
            b"%s:{%s}:%s:%s"
            % (self.prefix.encode(), tag, self._crawl(name).encode(), name.encode())
            + suffix
        )

    def bell(self, worker: bytes) -> bytes:
        return self["bell:"].encode() + worker

    def declared(self) -> list[str]:
        return [*(self[name] for name in PARTITION_KEYS), self.stats, self.items, *self.seeds]

    def confined(self) -> list[str]:
        """In place of `declared`, for a spread crawl: no script there reaches the user's keys.

        "none" never exists, so a cluster runs no script while it moves the slot.
        """
        return [self[name] for name in (*PARTITION_KEYS, "none", "none", "inbox")]


@cache
def _tag_for_slot(slot: int) -> bytes:
    return next(tag for tag in (b"%d" % number for number in count()) if key_slot(tag) == slot)
