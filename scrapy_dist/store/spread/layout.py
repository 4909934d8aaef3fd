"""Which partitions a crawl has, and what goes in which."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain, zip_longest
from typing import TYPE_CHECKING
from zlib import crc32

from redis import Redis

from scrapy_dist.errors import DistError

if TYPE_CHECKING:
    from scrapy_dist.store.crawl import Store

MAX_PARTITIONS = 1024
_PER_PRIMARY = 2  # The cluster can double. More would cost a script each in a wide exchange.


def host_position(host: bytes, partitions: int) -> int:
    return crc32(host) % partitions


def key_position(key: bytes, partitions: int) -> int:
    return int.from_bytes(key[8:10]) % partitions


def key_near_host(key: bytes, host: bytes, partitions: int) -> bytes:
    """Changes the key by as little as puts it in the host's partition."""
    tail = int.from_bytes(key[8:10]) % (2**16 - 2**16 % partitions)
    return key[:8] + (tail - tail % partitions + host_position(host, partitions)).to_bytes(2)


def plan_layout(store: "Store", wanted: int | None, *, is_new: bool) -> list[int]:
    """The numbers of the crawl's partitions; none if it is whole."""
    if not is_new:
        if wanted not in (None, len(store.partitions)):
            raise DistError(
                f"DIST_PARTITIONS is {wanted}, but this crawl was created with"
                f" {len(store.partitions)}. Remove the setting to join it. To change the number,"
                " delete the crawl with `scrapy dist reset`, or set DIST_JOB."
            )
        numbers = [each.keys.partition for each in store.places[1:]]
    elif store.is_spread or (wanted or 1) > 1:
        numbers = _choose_numbers(store, wanted)
    else:
        numbers = []
    if numbers and store.keys.seen_name:
        raise DistError(
            "SCHEDULER_DUPEFILTER_KEY names a seen-set that crawls can share, which a crawl on"
            " Redis Cluster or in several partitions cannot use. Remove the setting."
        )
    return numbers


def _choose_numbers(store: "Store", wanted: int | None) -> list[int]:
    """A partition's number decides its slot, so these give each primary the same share."""
    primaries = store.transport.primaries()
    count = wanted or min(_PER_PRIMARY * primaries, MAX_PARTITIONS)
    by_server: dict[Redis, list[int]] = defaultdict(list)
    for number in range(1, 4 * count + 50 * primaries):
        meta = replace(store.keys, partition=number)["meta"]
        by_server[store.transport.server_of(meta.encode())].append(number)
    in_turn = chain.from_iterable(zip_longest(*by_server.values()))
    return [number for number in in_turn if number][:count]
