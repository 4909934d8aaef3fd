"""The hosts of a crawl."""

from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest
from itertools import islice
from typing import Any

from scrapy_dist.store import hosts as stored
from scrapy_dist.store.crawl import Store

_SAMPLE = 2000  # Records that a quick listing reads.
_NOTABLE = 200
_STEERED = 1000


@dataclass
class Host:
    name: str  # Its download slot.
    state: str  # paused, resting (as the site asked), active, waiting (for its delay), ready, idle
    queued: int
    active: int  # Permits that workers hold: about its downloads under way.
    concurrency: int
    delay: float
    wait: float  # Seconds until its next download may start.
    paused: bool
    limited: bool  # By `set_limit`.


@dataclass
class Hosts:
    hosts: list[Host]  # Paused and limited ones, then by the length of their queues.
    total: int
    sampled: bool  # Not all were looked at, so one with a longer queue may be left out.


def list_hosts(store: Store, count: int = 50, *, match: str = "", thorough: bool = False) -> Hosts:
    """The cost is bounded unless `thorough`, which reads every host in short steps."""
    hosts, total, sampled = steered_hosts(store), 0, False
    shares = len(store.partitions)
    for partition in store.partitions:
        size = stored.count_hosts(partition)
        total += size
        scan, names = stored.scan_hosts(partition), set()
        if not thorough and size > _SAMPLE // shares:
            scan, sampled = islice(scan, _SAMPLE // shares), True
            names = stored.notable_hosts(partition, _NOTABLE // shares + 1)
        matching = (each for each in scan if match.lower().encode() in each[0].lower())
        names.update(name for name, _ in nlargest(count, matching, key=lambda each: each[1]))
        hosts += (_host(each) for each in stored.read_hosts(partition, names) if each["known"])
    unique = {host.name: host for host in hosts if match.lower() in host.name.lower()}
    ranked = sorted(
        unique.values(), key=lambda h: (not (h.paused or h.limited), -h.queued, -h.active, h.name)
    )
    return Hosts(ranked[:count], total, sampled)


def steered_hosts(store: Store) -> list[Host]:
    """Those that are paused or limited, up to about a thousand."""
    return [host for host in _indexed(store) if host.paused or host.limited]


def read_host(store: Store, name: bytes) -> Host | None:
    """None if there is no crawl."""
    return next(map(_host, stored.read_hosts(store.partition_of_host(name), [name])), None)


def _indexed(store: Store) -> Iterator[Host]:
    for partition in store.partitions:
        names = islice(stored.steered_hosts(partition), _STEERED // len(store.partitions) + 1)
        yield from map(_host, stored.read_hosts(partition, set(names)))


def _host(record: dict[str, Any]) -> Host:
    states = {
        "paused": record["paused"],
        "resting": record["resting"],
        "active": record["active"],
        "waiting": record["queued"] and record["wait"],
        "ready": record["queued"],
    }
    return Host(
        name=record["name"].decode(errors="replace"),
        state=next((state for state, holds in states.items() if holds), "idle"),
        delay=float(record["delay"]),
        wait=round(float(record["wait"]), 3),
        **{key: record[key] for key in ("queued", "active", "concurrency", "paused", "limited")},
    )
