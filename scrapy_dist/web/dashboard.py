"""What the page shows of the crawls, and what its buttons do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from http import HTTPStatus
from itertools import islice
from typing import Any

from scrapy_dist.connection import explained
from scrapy_dist.errors import DistError
from scrapy_dist.operations import steering
from scrapy_dist.operations.crawls import summarize
from scrapy_dist.operations.failures import list_failures, retry
from scrapy_dist.operations.hosts import list_hosts
from scrapy_dist.operations.secrets import mask
from scrapy_dist.operations.status import Report, read_report
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.history import Sample, read_history, read_latest
from scrapy_dist.web.cache import Cached
from scrapy_dist.web.charts import chart
from scrapy_dist.web.guard import Refusal

_ROWS = 50
_RECENT = 300
_FIND_INTERVAL = 5
_UNSHOWN = ("stats", "paused_hosts", "limited_hosts")


class Watched:
    """One crawl."""

    def __init__(self, store: Store) -> None:
        self.keys, self._client = store.keys, store.client
        self.figures = Cached(self._read_figures)
        self.view = Cached(self._read_view)

    @property
    def title(self) -> str:
        keys = self.keys
        return " · ".join(filter(None, (keys.spider, keys.job, keys.queue_name)))

    def act(self, action: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            with self._opened() as store:
                try:
                    return _act(store, action, arguments)
                except DistError as error:  # Redis works, and the answer is no.
                    raise Refusal(HTTPStatus.CONFLICT, str(error)) from None
        finally:
            self.figures.expire()
            self.view.expire()

    @contextmanager
    def _opened(self) -> Iterator[Store]:
        # Anew each time: a store remembers its partitions, and the next run may have others.
        with explained(self._client):
            yield Store(self._client, self.keys)

    def _read_figures(self) -> tuple[Report, Sample]:
        with self._opened() as store:
            return read_report(store), read_latest(store)

    def _read_view(self) -> dict[str, Any]:
        report, latest = self.figures.get()
        with self._opened() as store:
            history = read_history(store)
            hosts = list_hosts(store, _ROWS)
            failures = list(islice(list_failures(store, newest_first=True), _ROWS))
        return {
            "report": {
                name: value for name, value in asdict(report).items() if name not in _UNSHOWN
            },
            "pages": latest.pages,
            "items": latest.items,
            "charts": {"recent": chart(history, _RECENT), "whole": chart(history)},
            # A download slot may be named after a proxy, with its login.
            "hosts": [
                asdict(host) | {"name": mask(host.name), "masked": mask(host.name) != host.name}
                for host in hosts.hosts
            ],
            "hosts_sampled": hosts.sampled,
            "failures": [asdict(each) for each in failures],
        }


class Dashboard:
    def __init__(self, find: Callable[[], list[Store]]) -> None:
        self._find = find
        self._watched: dict[str, Watched] = {}
        self.crawls = Cached(self._read_crawls, shortest=_FIND_INTERVAL)

    def view(self, crawl: str | None) -> dict[str, Any]:
        """If there is no such crawl, of one that has workers, or else of the first."""
        crawls = self.crawls.get()
        if crawl not in crawls:
            crawl = next(iter(crawls), None)
        titles = sorted((id_, each.title) for id_, each in crawls.items())
        try:
            shown = crawls[crawl].view.get() if crawl else {}
        except DistError as error:
            shown = {"error": str(error)}  # The other crawls can still be chosen.
        return {"crawls": titles, "crawl": crawl, **shown}

    def act(self, crawl: str | None, action: str, arguments: dict[str, Any]) -> dict[str, Any]:
        watched = self.crawls.get().get(crawl or "")
        if not watched:
            raise Refusal(HTTPStatus.NOT_FOUND, "There is no such crawl.")
        return watched.act(action, arguments)

    def _read_crawls(self) -> dict[str, Watched]:
        stores = self._find()
        if len(stores) > 1:
            stores.sort(key=lambda store: not _has_workers(store))
        self._watched = {
            id_: self._watched.get(id_) or Watched(store)
            for id_, store in zip(map(_crawl_id, stores), stores, strict=True)
        }
        return self._watched


def _act(store: Store, action: str, arguments: dict[str, Any]) -> dict[str, Any]:
    # No arguments mean the whole crawl, so a mistyped one must not be taken for none.
    match action, list(arguments.items()):
        case "pause", []:
            steering.pause(store)
        case "resume", []:
            steering.resume(store)
        case "pause", [("host", str(host))]:
            steering.pause_host(store, host)
        case "resume", [("host", str(host))]:
            steering.resume_host(store, host)
        case "retry", []:
            return asdict(retry(store))
        case "retry", [("id", int(id_))]:
            return asdict(retry(store, ids=[id_]))
        case _:
            raise Refusal(
                HTTPStatus.BAD_REQUEST,
                'The actions are pause and resume, with {} or {"host": text}, and retry, with'
                ' {} or {"id": number}.',
            )
    return {}


def _crawl_id(store: Store) -> str:
    """Its hash tag: the spider, then any `:job` and `@queue`, each percent-encoded."""
    return store.keys[""].rpartition("{")[2].rpartition(":0}")[0]


def _has_workers(store: Store) -> bool:
    try:
        with explained(store.client):
            return summarize(store).workers > 0
    except DistError:
        return False
