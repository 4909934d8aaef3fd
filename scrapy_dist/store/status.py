"""How a crawl stands."""

from dataclasses import dataclass
from typing import Any

from scrapy_dist.store import scripts
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.totals import read_totals


@dataclass
class Status:
    state: str  # new, running, idle, interrupted, finished or closed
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


def read_status(store: Store) -> Status:
    found = scripts.named(scripts.unpack(store.call("status")))
    workers = found.get("workers", [])
    reason = found["ended"].decode() if "ended" in found else None
    if "workers" not in found:
        state = "new"
    elif reason:
        state = "finished" if reason == "finished" else "closed"
    elif not workers:
        state = "interrupted"
    else:
        state = "idle" if found["idle"] else "running"
    counts = ("queued", "in_flight", "seen", "failed", "failed_dropped", "seeds")
    return Status(
        state=state,
        reason=reason,
        workers=len(workers),
        limited_by=next((setting.decode() for _, _, setting in workers if setting), None),
        stats=read_totals(store),
        **{name: found.get(name, 0) for name in counts},
    )
