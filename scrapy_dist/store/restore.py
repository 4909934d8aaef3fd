"""Loads a dump. Keys are built under other names, and take their own once all is read and sound."""

import math
import os
from contextlib import suppress
from typing import Any, BinaryIO

from redis.exceptions import DataError, OutOfMemoryError, RedisError

from scrapy_dist.errors import DistError
from scrapy_dist.store.contents import Contents
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.dump import Advance, names_of
from scrapy_dist.store.dump_file import damaged, read_records
from scrapy_dist.store.keys import FORMAT
from scrapy_dist.store.reset import WORKERS_ALIVE, close, survey_unless_closed
from scrapy_dist.store.sizes import Size, measure
from scrapy_dist.store.transport import is_cluster

_SETTINGS = {
    "spider": "spider",
    "job": "DIST_JOB",
    "prefix": "DIST_PREFIX",
    "items": "REDIS_ITEMS_KEY",
    "stats": "STATS_KEY",
    "seeds": "redis_key or REDIS_START_URLS_KEY",
    "queue_name": "SCHEDULER_QUEUE_KEY",
    "seen_name": "SCHEDULER_DUPEFILTER_KEY",
}
_COMMANDS = {"string": "APPEND", "list": "RPUSH", "set": "SADD", "hash": "HSET", "zset": "ZADD"}


class Restore:
    def __init__(self, store: Store, file: BinaryIO, *, replace: bool = False) -> None:
        """Refuses now what can be refused before the whole file is read."""
        self._store = store
        self._contents = Contents(store)
        self._replace = replace
        self._meta = store.keys["meta"].encode()
        self._records = read_records(file)
        try:
            header = next(self._records)
            self._check_fit(header)
            self._sizes = [Size(*each) for each in header["keys"]]
            self.total: int = sum(size.length for size in self._sizes)
            foreign = not all(self._contents.may_have(size.key) for size in self._sizes)
        except (StopIteration, LookupError, TypeError):
            raise damaged("it has no header") from None
        token = os.urandom(4).hex()
        if foreign or self._meta not in (size.key for size in self._sizes):
            raise damaged("its keys are not those of a crawl")
        self._drafts = {size.key: self._contents.draft(size.key, token) for size in self._sizes}
        self._find_replaced()

    def run(self, advance: Advance = lambda _: None) -> None:
        client = self._store.client
        for leftover in self._contents.find_drafts():
            client.unlink(leftover)
        try:
            for record in self._records:
                advance(self._load(record))
            for size in self._sizes:
                if measure(client, self._drafts[size.key])[1:] != size[1:]:
                    raise damaged(f"it does not have all of {size.key.decode(errors='replace')}")
            self._commit()
        except OutOfMemoryError:
            raise DistError("Redis has no room (maxmemory). Nothing was restored.") from None
        finally:
            with suppress(RedisError):  # The next restore or reset then does it.
                for draft in self._drafts.values():
                    client.unlink(draft)

    def _check_fit(self, header: dict[str, Any]) -> None:
        if header["format"] != FORMAT:
            raise DistError(
                f"The dump has a crawl in format {header['format']!r}, and this version of"
                f" scrapy-dist reads only format {FORMAT}."
            )
        here = names_of(self._store.keys)
        for name, setting in _SETTINGS.items():
            if header["names"][name] != here[name]:
                raise DistError(
                    f"The dump is of another crawl: its {setting} is {header['names'][name]!r},"
                    f" and here that is {here[name]!r}."
                )
        if header["cluster"] != is_cluster(self._store.client):
            kind = "a Redis Cluster" if header["cluster"] else "a single server"
            raise DistError(f"The dump is from {kind}, and can only be restored into one.")

    def _find_replaced(self) -> list[bytes]:
        """The keys that make way. Items and seeds stay if the dump has none."""
        survey, contents = survey_unless_closed(self._store), self._contents
        if survey and survey.live:
            raise DistError(WORKERS_ALIVE)
        if contents.shares_seen():
            raise DistError("Another crawl here has the same seen-set. Reset that one first.")
        items = self._store.keys.items.encode()
        found = {key for key in contents.find() if key != items and not contents.holds_seeds(key)}
        found |= {key for key in self._drafts if self._store.client.exists(key)}
        if found and not self._replace:
            what = ["a crawl of this name"] if self._meta in found else []
            what += [f"the key {key.decode()}" for key in contents.users if key in found]
            raise DistError(
                f"Redis already has {' and '.join(what) or 'keys of this crawl'}. Nothing was"
                " changed. With --replace, the dump takes their place."
            )
        return sorted(found)

    def _load(self, record: Any) -> int:
        try:
            number, elements = record
            key, type_, _ = self._sizes[number]
            command, values = _COMMANDS[type_], _arguments(type_, elements)
            execute: Any = self._store.client.execute_command
            execute(command, self._drafts[key], *values)
        except (LookupError, TypeError, ValueError, DataError):
            raise damaged("a record has the wrong form") from None
        return len(elements)

    def _commit(self) -> None:
        client, replaced = self._store.client, self._find_replaced()
        close(self._store, only_new=not self._replace)
        for key in replaced:
            if key != self._meta:
                client.unlink(key)
        for key, draft in self._drafts.items():
            if key != self._meta and not client.renamenx(draft, key):
                raise DistError(f"Another program has just made {key.decode()}. Restore again.")
        client.rename(self._drafts[self._meta], self._meta)  # This opens the crawl.


def _arguments(type_: str, elements: Any) -> list[Any]:
    """Damage shows here before the checksum is reached, and must not pass for a fault of Redis."""
    if not elements:
        raise ValueError("no elements")
    if type_ == "string":
        return [elements]
    if type_ == "zset":
        if any(math.isnan(score) for _, score in elements):
            raise ValueError("no score")
        return [part for member, score in elements for part in (score, member)]
    if type_ == "hash":
        return [part for field, value in elements for part in (field, value)]
    return list(elements)
