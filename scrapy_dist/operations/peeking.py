"""The next requests of a crawl."""

from dataclasses import dataclass
from heapq import merge
from itertools import islice

from scrapy_dist.errors import DistError
from scrapy_dist.operations.secrets import MASK, mask, mask_header
from scrapy_dist.operations.steering import slot_name
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.peeking import Waiting, delayed_requests, next_hosts, queued_requests
from scrapy_dist.worker.codec.outline import outline

MAX_COUNT = 10_000


@dataclass
class QueuedRequest:
    host: str
    url: str  # Empty if the stored request is damaged.
    method: str
    priority: int
    callback: str | None
    headers: dict[str, list[str]]
    cookies: dict[str, str]
    body_bytes: int
    wait: float | None  # Seconds until its meta["delay"] is over, if it has one.


def peek(store: Store, count: int = 20, *, host: str | None = None) -> list[QueuedRequest]:
    """Each host's in fetch order; among hosts by priority, then in turns; delayed ones last."""
    if count > MAX_COUNT:
        raise DistError(f"At most {MAX_COUNT} requests can be shown, not {count}.")
    name = None if host is None else slot_name(store, host)
    partitions = store.partitions if name is None else [store.partition_of_host(name)]
    queues = [
        enumerate(queued_requests(partition, each))
        for partition in partitions
        for each in (next_hosts(partition, count) if name is None else [name])
    ]
    in_turns = merge(*queues, key=lambda numbered: (numbered[1].priority, numbered[0]))
    found = [request for _, request in islice(in_turns, count)]
    delayed = merge(*map(delayed_requests, partitions), key=lambda each: each.wait or 0)
    found += islice((each for each in delayed if name in (None, each.host)), count - len(found))
    return list(map(_describe, found))


def _describe(stored: Waiting) -> QueuedRequest:
    request = outline(stored.payload)
    return QueuedRequest(
        host=stored.host.decode(errors="replace"),
        url=mask(request.url),
        method=request.method,
        priority=request.priority,
        callback=request.callback,
        headers={k: [mask_header(k, v) for v in values] for k, values in request.headers.items()},
        cookies=dict.fromkeys(request.cookie_names, MASK),
        body_bytes=request.body_bytes,
        wait=stored.wait,
    )
