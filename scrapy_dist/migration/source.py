"""The keys of a scrapy-redis crawl. They are only read."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from redis import Redis

from scrapy_dist.errors import DistError

_QUEUE_STEP = 300
_SEEN_STEP = 400


class Source:
    def __init__(self, client: Redis, queue: str, seen: str, *, own_filter: bool) -> None:
        """`own_filter`: the project may keep something else at `seen`, and go on using it."""
        self._client: Any = client
        self._queue = queue
        self._seen = seen
        self._is_list = self._type(queue, b"list", b"zset") == b"list"
        self._is_set = self._type(seen, b"set", lenient=own_filter) == b"set"
        self.queued, self.seen = self._sizes()
        if not self.queued and not self.seen:
            raise DistError(
                f"There is no scrapy-redis crawl at {queue!r} or {seen!r}. Check REDIS_URL,"
                " SCHEDULER_QUEUE_KEY and SCHEDULER_DUPEFILTER_KEY. scrapy-redis keeps a stopped"
                " crawl only with SCHEDULER_PERSIST = True."
            )

    def requests(self) -> Iterator[list[bytes]]:
        """Pickles, in batches. Those of a list come oldest first."""
        for first in range(0, self.queued, _QUEUE_STEP):
            if self._is_list:
                yield self._client.lrange(self._queue, -first - _QUEUE_STEP, -first - 1)[::-1]
            else:
                yield self._client.zrange(self._queue, first, first + _QUEUE_STEP - 1)

    def fingerprints(self) -> Iterator[list[bytes]]:
        members = self._client.sscan_iter(self._seen, count=_SEEN_STEP) if self._is_set else ()
        while batch := list(islice(members, _SEEN_STEP)):
            yield batch

    def check_unchanged(self) -> None:
        if self._sizes() != (self.queued, self.seen):
            raise DistError(
                "The scrapy-redis crawl changed while it was read, so a worker of it is still"
                " running. Stop it, and run this again."
            )

    def _sizes(self) -> tuple[int, int]:
        count = self._client.llen if self._is_list else self._client.zcard
        return count(self._queue), self._client.scard(self._seen) if self._is_set else 0

    def _type(self, key: str, *expected: bytes, lenient: bool = False) -> bytes:
        found: bytes = self._client.type(key)
        if found not in (b"none", *expected) and not lenient:
            raise DistError(
                f"{key!r} is a {found.decode()}, where scrapy-redis's own classes keep a"
                f" {b' or '.join(expected).decode()}. It cannot be carried over."
            )
        return found
