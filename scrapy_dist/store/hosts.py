"""Reads host records, a step at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, cast

from scrapy_dist.store import scripts
from scrapy_dist.store.crawl import Store

_SCAN_STEP = 500
_READ_STEP = 200


def scan_hosts(partition: Store) -> Iterator[tuple[bytes, int]]:
    """Each host and the length of its queue. One may come twice."""
    for name, packed in partition.client.hscan_iter(partition.keys["hosts"], count=_SCAN_STEP):
        yield name, scripts.unpack(packed)[b"count"]


def count_hosts(partition: Store) -> int:
    return partition.client.hlen(partition.keys["hosts"])


def notable_hosts(partition: Store, count: int) -> set[bytes]:
    """Some that are being fetched, and most likely those with the longest queues."""
    return set(partition.call("notable_hosts", count=min(count, _READ_STEP)))


def steered_hosts(partition: Store) -> Iterator[bytes]:
    """Those that are paused or limited, and maybe some that were in an earlier run."""
    names = partition.client.sscan_iter(partition.keys["steered"], count=_SCAN_STEP)
    return cast("Iterator[bytes]", names)


def read_hosts(partition: Store, names: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """See read_hosts.lua."""
    remaining = iter(names)
    while step := list(islice(remaining, _READ_STEP)):
        yield from map(scripts.named, scripts.unpack(partition.call("read_hosts", names=step)))
