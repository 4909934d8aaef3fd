"""The failed list, filtered and masked."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from scrapy_dist.operations.secrets import mask
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.failures import read_failures, retry_failures
from scrapy_dist.worker.codec.requests import stored_url


@dataclass
class FailedRequest:
    id: int
    time: datetime
    reason: str  # One of store.failures.REASONS.
    url: str
    error: str
    retryable: bool


@dataclass
class Retried:
    queued: int
    left: int  # Nothing stored can make these again.


def list_failures(
    store: Store,
    *,
    reason: str | None = None,
    match: str = "",
    ids: Collection[int] = (),
    newest_first: bool = False,
) -> Iterator[FailedRequest]:
    """Read as they are needed. `match` is looked for in the masked URL and error."""
    wanted = set(ids)
    for each in read_failures(store, newest_first=newest_first):
        if reason in (None, each.reason) and (not wanted or each.id in wanted):
            url = mask(each.url or stored_url(each.payload or b""))
            error = mask(each.error)
            if match in url or match in error:
                yield FailedRequest(each.id, each.time, each.reason, url, error, each.retryable)


def retry(
    store: Store, *, reason: str | None = None, match: str = "", ids: Collection[int] = ()
) -> Retried:
    """Queues again what `list_failures` gives: without a filter, all."""
    failures = list(list_failures(store, reason=reason, match=match, ids=ids))
    queued = retry_failures(store, (each.id for each in failures if each.retryable))
    return Retried(queued, len(failures) - queued)
