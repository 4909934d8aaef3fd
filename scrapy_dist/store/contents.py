"""Which keys make up a crawl."""

import re
from typing import cast

from scrapy_dist.store import scripts
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.keys import pattern

_DRAFT = "restoring-"


class Contents:
    """Goes by names alone, so that it also knows the keys of a crawl that is damaged or absent."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys = keys = store.keys
        self.users = [key.encode() for key in (keys.items, keys.stats, *keys.seeds)]
        self._in_place = self._in_any_place(keys[""])
        self._seen = self._in_any_place(keys["seen"])  # It may have a hash tag of its own.

    def find(self) -> list[bytes]:
        """Those that exist. This scans all of the server's keys."""
        others = (*self.users, *self._store.side_keys())
        found = {key for key in self._scan() if self._in_place.match(key) or self.is_seen(key)}
        return sorted(found | {key for key in others if self._store.client.exists(key)})

    def may_have(self, key: bytes) -> bool:
        if self._in_place.match(key) or self.is_seen(key) or key in self.users:
            return True
        names = [name.decode() for name in re.findall(rb"\w+", key)]
        return any(key == self._keys.beside(user, name) for user in self.users for name in names)

    def is_seen(self, key: bytes) -> bool:
        return bool(self._seen.match(key))

    def holds_seeds(self, key: bytes) -> bool:
        """Unread ones, at the user's key or on their way from there to a spread crawl's home."""
        sources = [each.encode() for each in self._keys.seeds]
        parcels = [self._keys.beside(source, "parcel") for source in sources]
        return key in (*sources, *parcels, self._keys["inbox"].encode())

    def shares_seen(self) -> bool:
        """Whether another crawl uses the same seen-set."""
        stored = cast("bytes | None", self._store.client.hget(self._keys["seen"], "users"))
        others = set(dict(scripts.unpack(stored))) if stored else set()
        others.discard(self._keys["workers"].encode())
        metas = (key.removesuffix(b"workers") + b"meta" for key in others)
        return any(self._store.client.exists(meta) for meta in metas)

    def draft(self, key: bytes, token: str) -> bytes:
        """Where a restore builds `key`: in the same slot, so that it can be renamed."""
        return self._keys.beside(key, _DRAFT + token)

    def find_drafts(self) -> list[bytes]:
        """What restores that were killed have left."""
        mark = b"}" + self.draft(b"", "").rpartition(b"}")[2]
        return [key for key in self._scan() if mark in key]

    def _scan(self) -> set[bytes]:
        return set(self._store.client.scan_iter(pattern(self._keys.prefix + ":{"), count=1000))

    def _in_any_place(self, start: str) -> re.Pattern[bytes]:
        before, _, after = start.encode().rpartition(b":%d}" % self._keys.partition)
        return re.compile(re.escape(before) + rb":\d+\}" + re.escape(after))
