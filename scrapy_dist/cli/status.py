"""Show how a crawl stands.

Examples:
  scrapy dist status books
  scrapy dist status books --watch
  scrapy dist status books --json -s DIST_JOB=monday
"""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from rich.console import Console, Group
from rich.filesize import decimal
from rich.live import Live
from scrapy.settings import Settings

from scrapy_dist.cli.options import seconds
from scrapy_dist.cli.output import add_json, duration, make_table, print_json, show
from scrapy_dist.cli.target import open_store
from scrapy_dist.operations.status import Memory, Report, Worker, read_report
from scrapy_dist.store.crawl import Store

USAGE = "status SPIDER [--watch [--interval SECONDS]] [--json]"

_MIN_INTERVAL = 0.1
_MAX_HOSTS = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("--watch", action="store_true", help="keep showing it until the run ends")
    parser.add_argument(
        "--interval", type=seconds, default=1, metavar="SECONDS", help="of --watch (default: 1)"
    )
    add_json(parser)


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider) as store:
        if options.watch:
            _watch(_reports(store, max(options.interval, _MIN_INTERVAL)), as_json=options.json)
        elif options.json:
            print_json(read_report(store))
        else:
            show(_render(read_report(store), with_stats=True))
    return 0


def _reports(store: Store, interval: float) -> Iterator[Report]:
    while True:
        yield (report := read_report(store))
        if report.reason and not report.workers:
            return
        time.sleep(interval)


def _watch(reports: Iterator[Report], *, as_json: bool) -> None:
    if as_json:
        for report in reports:
            print_json(report, indent=None)
    elif Console().is_terminal:
        with Live(auto_refresh=False) as live:
            for report in reports:
                live.update(_render(report), refresh=True)
    else:
        for report in reports:
            show(Group(_render(report), ""))


def _render(report: Report, *, with_stats: bool = False) -> Group:
    parts: list[Any] = [make_table(row for row in _rows(report) if row[1] not in (None, ""))]
    if report.fleet:
        header = ("worker", "last heartbeat", "in flight", "oldest request", "")
        parts += ["", make_table(map(_worker_row, report.fleet), *header)]
    if with_stats and report.stats:
        parts += ["", make_table(report.stats.items())]
    return Group(*parts)


def _rows(report: Report) -> Iterator[tuple[str, Any]]:
    yield "state", report.state + (", and paused" * (report.paused and report.state != "paused"))
    yield "reason", report.reason
    yield "health", " ".join([report.health + ":" * bool(report.damage), *report.damage])
    yield "started", report.started
    yield "ended", report.ended
    if report.workers:
        yield (
            "rate",
            f"{report.pages_per_second:.1f} pages/s, {report.items_per_second:.1f} items/s",
        )
    if report.seconds_left is not None:
        yield "time_left", f"about {duration(report.seconds_left)}"
    yield "bottleneck", report.bottleneck
    if report.limited_by:
        hint = '(for all workers together; see DIST_POLITENESS = "worker")'
        yield "limited_by", f"{report.limited_by} {hint}"
    for name in ("queued", "in_flight", "seen", "failed", "seeds", "stored_items", "hosts"):
        yield name, getattr(report, name)
    yield "failed_dropped", report.failed_dropped or None
    if report.seen_miss_rate:
        yield "seen_miss_rate", f"about 1 new URL in {1 / report.seen_miss_rate:,.0f} is skipped"
    for name, hosts in (("paused", report.paused_hosts), ("limited", report.limited_hosts)):
        more = f" and {len(hosts) - _MAX_HOSTS} more" if len(hosts) > _MAX_HOSTS else ""
        yield f"{name}_hosts", ", ".join(hosts[:_MAX_HOSTS]) + more
    yield "memory", _memory(report.memory)
    yield "workers", report.workers


def _memory(memory: Memory) -> str:
    parts = (("this crawl", memory.crawl), ("Redis", memory.server), ("limit", memory.limit))
    return ", ".join(f"{name} {decimal(size)}" for name, size in parts if size is not None)


def _worker_row(worker: Worker) -> tuple[Any, ...]:
    heartbeat = f"{duration(worker.heartbeat_age)} ago" + ("" if worker.alive else " (dead)")
    age = "" if worker.oldest_age is None else duration(worker.oldest_age)
    return worker.name, heartbeat, worker.in_flight, age, (worker.oldest_url or "")[:200]
