"""The crawls as Prometheus metrics. docs/dashboard.md lists them."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from prometheus_client.core import Metric

from scrapy_dist.errors import DistError
from scrapy_dist.operations.status import Report
from scrapy_dist.store.history import Sample
from scrapy_dist.web.dashboard import Dashboard, Watched

STATES = (
    *("new", "running", "idle", "paused", "stopping"),
    *("stopped", "interrupted", "finished", "closed"),
)
_MAX_STATS = 500  # A spider may keep one for each host.

HELP = {
    "up": "Whether Redis and every crawl could be read",
    "state": "1 for the state that the crawl is in",
    "damaged": "Whether requests of this run have failed or are lost",
    "pages_total": "Responses in this run",
    "items_total": "Items scraped in this run",
    "queued_requests": "Requests that wait for a worker",
    "in_flight_requests": "Requests that workers hold",
    "failed_requests": "Requests in the failed list",
    "failed_dropped_requests": "Failed requests for which the list had no room",
    "seen_requests": "Fingerprints in the seen-set",
    "unread_seeds": "Seeds that no worker has read",
    "stored_items": "Items that wait in Redis",
    "hosts": "Hosts that the crawl has a record of",
    "paused_hosts": "Hosts that are paused",
    "memory_bytes": "Estimate of the crawl's memory in Redis",
    "start_time_seconds": "When this run began, in Unix time",
    "time_left_seconds": "Estimate, present while the backlog shrinks",
    "workers": "Live workers",
    "worker_heartbeat_age_seconds": "Time since the worker was heard from",
    "worker_in_flight_requests": "Requests that the worker holds",
    "worker_oldest_request_age_seconds": "How long the worker has held its oldest request",
    "stat": "The fleet's total of a numeric Scrapy stat",
}

_Reading = tuple[str, float | None, dict[str, str]]  # Name, value if known, labels.


class Metrics:
    """A collector."""

    def __init__(self, dashboard: Dashboard) -> None:
        self._dashboard = dashboard

    def collect(self) -> Iterator[Metric]:
        families = {name: _family(name) for name in HELP}
        for name, value, labels in self._readings():
            if value is not None:
                families[name].add_sample(f"scrapy_dist_{name}", labels, float(value))
        return (family for family in families.values() if family.samples)

    def _readings(self) -> Iterator[_Reading]:
        try:
            crawls = self._dashboard.crawls.get().values()
        except DistError:
            yield "up", False, {}
            return
        read = 0
        for crawl in crawls:
            with suppress(DistError):
                for name, value, labels in _of_crawl(*crawl.figures.get()):
                    yield name, value, _crawl_labels(crawl) | labels
                read += 1
        yield "up", read == len(crawls), {}


def _family(name: str) -> Metric:
    type_ = "counter" if name.endswith("_total") else "gauge"
    return Metric(f"scrapy_dist_{name.removesuffix('_total')}", HELP[name], type_)


def _crawl_labels(crawl: Watched) -> dict[str, str]:
    keys = crawl.keys  # Prometheus has its own use for the label `job`.
    labels = {"spider": keys.spider, "dist_job": keys.job, "queue": keys.queue_name}
    return {name: value for name, value in labels.items() if value}


def _of_crawl(report: Report, latest: Sample) -> Iterator[_Reading]:
    plain = {
        "damaged": bool(report.damage),
        "pages_total": latest.pages,
        "items_total": latest.items,
        "queued_requests": report.queued,
        "in_flight_requests": report.in_flight,
        "failed_requests": report.failed,
        "failed_dropped_requests": report.failed_dropped,
        "seen_requests": report.seen,
        "unread_seeds": report.seeds,
        "stored_items": report.stored_items,
        "hosts": report.hosts,
        "paused_hosts": len(report.paused_hosts),
        "memory_bytes": report.memory.crawl,
        "start_time_seconds": report.started.timestamp() if report.started else None,
        "time_left_seconds": report.seconds_left,
        "workers": report.workers,
    }
    yield from ((name, value, {}) for name, value in plain.items())
    yield from (("state", state == report.state, {"state": state}) for state in STATES)
    # One that has rejoined is there twice for a moment, and a series must not be.
    for name, worker in {each.name: each for each in report.fleet}.items():
        yield "worker_heartbeat_age_seconds", worker.heartbeat_age, {"worker": name}
        yield "worker_in_flight_requests", worker.in_flight, {"worker": name}
        yield "worker_oldest_request_age_seconds", worker.oldest_age or 0, {"worker": name}
    numbers = (stat for stat in report.stats.items() if isinstance(stat[1], int | float))
    # Scrapy's own have few parts, so they are the last to be left out.
    ranked = sorted(numbers, key=lambda stat: stat[0].count("/") + stat[0].count("."))
    yield from (("stat", value, {"name": name}) for name, value in islice(ranked, _MAX_STATS))
