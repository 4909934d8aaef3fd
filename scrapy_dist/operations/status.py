"""All that is known of how a crawl stands."""

from dataclasses import dataclass
from datetime import UTC, datetime

from scrapy_dist.operations.hosts import steered_hosts
from scrapy_dist.operations.secrets import mask, mask_within
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.history import Rates, read_rates
from scrapy_dist.store.leases import Holding, read_holdings
from scrapy_dist.store.memory import crawl_bytes, server_bytes
from scrapy_dist.store.seen import read_seen
from scrapy_dist.store.sizes import measure
from scrapy_dist.store.status import Member, Status, Survey
from scrapy_dist.worker.codec.requests import stored_url

_FULL = 0.98  # Of maxmemory.
_STEADY = 0.1  # A queue that grows by less than this for each page is kept level by seeds.


@dataclass
class Worker:
    name: str
    alive: bool  # If not, it has missed its deadline and its requests are about to go to others.
    heartbeat_age: float  # Seconds, like the other ages.
    uptime: float
    in_flight: int
    oldest_url: str | None  # Of the request that it has held longest.
    oldest_age: float | None


@dataclass
class Memory:
    """In bytes. None where the server will not say, or has no limit."""

    crawl: int | None
    server: int | None
    limit: int | None


@dataclass
class Report(Status):
    spider: str
    job: str | None
    health: str  # complete, damaged, incomplete (it ended early) or unfinished
    damage: list[str]  # A sentence for each thing that makes it damaged.
    paused: bool  # Also while no worker runs.
    bottleneck: str | None  # What limits the crawl now, in words.
    started: datetime | None
    ended: datetime | None
    pages_per_second: float
    items_per_second: float
    seconds_left: float | None  # None while there is no telling.
    delayed: int  # Part of `queued`.
    stored_items: int
    hosts: int
    paused_hosts: list[str]
    limited_hosts: list[str]
    seen_miss_rate: float
    memory: Memory
    fleet: list[Worker]


def read_report(store: Store) -> Report:
    survey = Survey(store)
    status, home = survey.status(), survey.home
    status.stats = mask_within(status.stats)
    steered, holdings, rates = steered_hosts(store), read_holdings(store), read_rates(store)
    memory = Memory(crawl_bytes(store), *server_bytes(store.client))
    on_paused_hosts = sum(host.queued for host in steered if host.paused)
    return Report(
        **vars(status),
        spider=store.keys.spider,
        job=store.keys.job,
        health=health(survey),
        damage=damage(survey),
        paused=bool(home.get("paused")) and not survey.reason,
        bottleneck=_bottleneck(survey, status, memory, on_paused_hosts),
        started=_moment(home.get("started")),
        ended=_moment(home.get("ended_at")),
        pages_per_second=round(rates.pages, 2),
        items_per_second=round(rates.items, 2),
        seconds_left=seconds_left(status, rates),
        delayed=survey.total("delayed"),
        stored_items=measure(store.client, store.keys.items.encode()).length,
        hosts=survey.total("hosts"),
        paused_hosts=sorted(host.name for host in steered if host.paused),
        limited_hosts=sorted(host.name for host in steered if host.limited),
        seen_miss_rate=read_seen(store).miss_rate,
        memory=memory,
        fleet=sorted(
            (_worker(each, holdings[each.id], home["now"]) for each in survey.members),
            key=lambda worker: worker.name,
        ),
    )


def health(survey: Survey) -> str:
    if damage(survey):
        return "damaged"
    return {"finished": "complete", "closed": "incomplete"}.get(survey.state, "unfinished")


def damage(survey: Survey) -> list[str]:
    found = [
        f"The key {key.decode()} is gone from Redis, with the requests in it."
        for place in survey.places
        for key in sorted(place.get("missing", ()))
    ]
    if failed := survey.total("failed_in_run"):
        found.append(f"Requests of this run that failed: {failed:,}.")
    if survey.state == "finished" and (left := survey.total("queued")):
        found.append(f"Requests that came back after the end, and wait for a worker: {left:,}.")
    return found


def seconds_left(status: Status, rates: Rates) -> float | None:
    if status.state != "running" or rates.pages <= 0:
        return None
    left = status.queued + status.in_flight
    if status.seeds:
        level = rates.backlog < _STEADY * rates.pages
        return round((left + status.seeds) / rates.pages, 1) if level else None
    return round(left / -rates.backlog, 1) if rates.backlog < 0 else None


def _bottleneck(survey: Survey, status: Status, memory: Memory, on_paused_hosts: int) -> str | None:
    if status.state not in ("running", "idle", "paused"):
        return "no worker is running" if status.state in ("interrupted", "stopped") else None
    if memory.limit and (memory.server or 0) > _FULL * memory.limit:
        return "Redis is full (maxmemory)"
    if status.state != "running":
        return "the crawl is paused" if status.state == "paused" else "it waits for seeds"
    if not status.queued:
        return "the queue is empty: workers have all that is known"
    if survey.total("ready_hosts"):
        return "the workers: requests are ready for more of them"
    delayed = survey.total("delayed")
    if status.queued <= on_paused_hosts + delayed:
        return "paused hosts" if on_paused_hosts else "requests that wait for their meta['delay']"
    return "host limits" + (f" ({status.limited_by})" if status.limited_by else "")


def _worker(member: Member, holding: Holding, now: float) -> Worker:
    return Worker(
        name=member.name.decode(errors="replace"),
        alive=member.alive,
        heartbeat_age=round(member.silent_for, 3),
        uptime=round(member.age, 3),
        in_flight=holding.count,
        oldest_url=mask(stored_url(holding.payload)) if holding.since else None,
        oldest_age=round(max(0, now - holding.since), 3) if holding.since else None,
    )


def _moment(timestamp: float | None) -> datetime | None:
    return datetime.fromtimestamp(timestamp, UTC) if timestamp else None
