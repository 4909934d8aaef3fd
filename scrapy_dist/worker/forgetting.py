"""Keeps this worker from calling a request a duplicate once Redis has let go of it."""

import math
import time
from collections.abc import Callable

from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.worker.member import Member, Part

_CACHES_PER_TTL = 20
_LONGEST_CACHE = 60
_POLL = 0.5


class Forgetting(Part):
    """Must come before the parts that make requests from a reply."""

    def __init__(self, member: Member, empty_cache: Callable[[], None], *, polls: bool) -> None:
        """`polls`: nothing else brings this worker news, as it has no bell."""
        self._member = member
        self._empty_cache = empty_cache
        self._forgotten = 0
        ttl = member.config.seen_ttl
        self._cache_life = min(ttl / _CACHES_PER_TTL, _LONGEST_CACHE) if ttl else math.inf
        self._poll = _POLL if polls else math.inf
        self._emptied = self._swept = self._heard = time.monotonic()

    def apply(self, batch: Batch, reply: Reply) -> None:
        self._heard = time.monotonic()
        if reply.forgotten != self._forgotten:
            self._forgotten = reply.forgotten
            self._empty_cache()

    def tick(self, now: float) -> None:
        if now - self._emptied >= self._cache_life:
            self._emptied = now
            self._empty_cache()
        # Each write frees what has expired. This is for the places that get none.
        if now - self._swept >= max(self._cache_life, 1):
            self._swept = now
            self._member.send(("sweep",))
        if now - self._heard >= self._poll:
            self._member.poke()
