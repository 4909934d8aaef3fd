"""How a crawl stands."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from scrapy_dist.store import scripts
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.sizes import measure
from scrapy_dist.store.totals import read_totals

_COUNTS = ("queued", "in_flight", "seen", "failed", "failed_dropped")


@dataclass
class Status:
    # new, running, idle, paused, stopping, stopped, interrupted, finished or closed
    state: str
    reason: str | None  # Why the run ended.
    queued: int
    in_flight: int
    seen: int
    failed: int
    failed_dropped: int
    seeds: int
    workers: int
    limited_by: str | None  # The setting that keeps workers idle.
    stats: dict[str, Any]


class Member(NamedTuple):
    id: bytes
    name: bytes
    alive: bool  # If not, its requests are about to go to others.
    passive: bool
    silent_for: float
    age: float
    limited_by: bytes


class Survey:
    """What status.lua says of each place."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.places = [scripts.named(scripts.unpack(each.call("status"))) for each in store.places]
        self.home = self.places[0]
        self.members = [Member(**scripts.named(each)) for each in self.home.get("workers", ())]
        self.live = [member for member in self.members if member.alive]
        self.reason: str | None = self.home["ended"].decode() if "ended" in self.home else None

    def total(self, name: str) -> int:
        return sum(place.get(name, 0) for place in self.places)

    @property
    def state(self) -> str:
        if not self.home:
            return "new"
        if self.reason:
            return "finished" if self.reason == "finished" else "closed"
        if self.home["stopped"]:
            return "stopping" if self.live else "stopped"
        if not self.live:
            return "interrupted"
        if self.home["paused"]:
            return "paused"
        return "idle" if self.home["idle"] else "running"

    def status(self) -> Status:
        return Status(
            state=self.state,
            reason=self.reason,
            seeds=count_seeds(self._store),
            workers=len(self.live),
            limited_by=next((m.limited_by.decode() for m in self.live if m.limited_by), None),
            stats=read_totals(self._store),
            **{name: self.total(name) for name in _COUNTS},
        )


def read_status(store: Store) -> Status:
    return Survey(store).status()


def count_seeds(store: Store) -> int:
    sizes = (measure(store.client, key.encode()) for key in seed_keys(store))
    return sum(size.length for size in sizes if size.type in ("list", "set", "zset"))


def seed_keys(store: Store) -> list[str]:
    """Where unread seeds are. On Cluster they pass through the inbox."""
    return [*store.keys.seeds, store.keys["inbox"]]
