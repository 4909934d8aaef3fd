"""Reads a stopped crawl out of Redis, in short steps and with plain commands."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any, BinaryIO, cast

from redis import Redis

from scrapy_dist.errors import DistError
from scrapy_dist.store.contents import Contents
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.dump_file import write_records
from scrapy_dist.store.keys import FORMAT, Keys
from scrapy_dist.store.lists import FIRST_STEP, next_step, read_list
from scrapy_dist.store.reset import WORKERS_ALIVE
from scrapy_dist.store.sizes import LENGTHS, Size, measure
from scrapy_dist.store.status import Survey
from scrapy_dist.store.transport import is_cluster

_STRING_STEP = 2**19

Advance = Callable[[int], None]


def names_of(keys: Keys) -> dict[str, Any]:
    """Records in Redis name keys, so a crawl can only come back under the names that it had."""
    fields = ("spider", "job", "prefix", "items", "stats", "queue_name", "seen_name")
    return {name: asdict(keys)[name] for name in fields} | {"seeds": list(keys.seeds)}


class Dump:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._before = self._run_records()
        survey = Survey(store)
        if not survey.home:
            raise DistError("This crawl has not started, so there is nothing to dump.")
        if survey.live:
            raise DistError(WORKERS_ALIVE)
        self.status = survey.status()
        bells = store.keys.bell(b"")
        keys = (key for key in Contents(store).find() if not key.startswith(bells))
        sizes = (measure(store.client, key) for key in keys)
        self._sizes = [size for size in sizes if size.type != "none"]
        for size in self._sizes:
            if size.type not in LENGTHS:
                raise DistError(f"The key {size.key.decode()} is a {size.type}: no dump has those.")
        self.total = sum(size.length for size in self._sizes)

    def write(self, file: BinaryIO, advance: Advance = lambda _: None) -> None:
        write_records(file, self._records(advance))

    def _records(self, advance: Advance) -> Iterator[Any]:
        client = self._store.client
        yield {
            "format": FORMAT,
            "names": names_of(self._store.keys),
            "cluster": is_cluster(client),
            "partitions": len(self._store.partitions),
            "keys": self._sizes,
        }
        for number, size in enumerate(self._sizes):
            for elements in _read(client, size):
                yield [number, elements]
                advance(len(elements))
        # `read_list` has watched the lists, to which seeds may be added meanwhile.
        changed = (measure(client, size.key) != size for size in self._sizes if size.type != "list")
        if self._run_records() != self._before or any(changed):
            raise DistError(
                "The crawl has changed during the dump. Keep it stopped, and try again."
            )

    def _run_records(self) -> list[Any]:
        return [each.client.hget(each.keys["meta"], "crawl") for each in self._store.places]


def _read(client: Redis, size: Size) -> Iterator[Any]:
    """Pieces of a string; or lists of members, of fields with values, or of members with scores."""
    if size.type == "string":
        for start in range(0, size.length, _STRING_STEP):
            yield client.getrange(size.key, start, start + _STRING_STEP - 1)
    elif size.type == "list":
        yield from read_list(client, size.key, size.length)
    else:
        cursor, count = 0, FIRST_STEP
        while True:
            cursor, step = _scan(client, size, cursor, count)
            if step:
                yield step
                count = next_step(count, sum(map(_weight, step)))
            if not cursor:
                return


def _scan(client: Redis, size: Size, cursor: int, count: int) -> tuple[int, list[Any]]:
    if size.type == "zset":
        step = client.zrange(size.key, cursor, cursor + count - 1, withscores=True)
        return cursor + count if step else 0, list(step)
    if size.type == "hash":
        cursor, fields = client.hscan(size.key, cursor, count=count)
        return cursor, list(cast("dict[bytes, bytes]", fields).items())
    return cast("tuple[int, list[Any]]", client.sscan(size.key, cursor, count=count))


def _weight(element: Any) -> int:
    parts = [element] if isinstance(element, bytes) else element
    return sum(len(part) for part in parts if isinstance(part, bytes))
