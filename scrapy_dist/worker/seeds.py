"""Draws seeds from the user's key as capacity frees, and turns them into requests."""

import logging
import os
from collections.abc import AsyncIterator, Iterable
from contextvars import ContextVar
from typing import Any

from itemadapter import is_item
from scrapy import Request
from scrapy.exceptions import CloseSpider
from scrapy.utils.defer import deferred_from_coro

from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.worker.dispatcher import Dispatcher
from scrapy_dist.worker.jobs import Job, Ledger
from scrapy_dist.worker.listeners import Listener, wait_for_seeds
from scrapy_dist.worker.member import Member, Part
from scrapy_dist.worker.private.engine import Engine
from scrapy_dist.worker.seed_format import BadSeed, check_meta, seed_request
from scrapy_dist.worker.waiting import from_thread

logger = logging.getLogger(__name__)

_MAX_DRAW = 200
_MAX_LOOK_AHEAD = 100_000
_LOOK_AHEAD_EVERY = 0.5


class Seeds(Part):
    def __init__(
        self,
        member: Member,
        engine: Engine,
        ledger: Ledger,
        dispatcher: Dispatcher,
        current: ContextVar[Job | None],
    ) -> None:
        self._member = member
        self._engine = engine
        self._ledger = ledger
        self._dispatcher = dispatcher
        self._current = current
        self._waiting = True  # Whether the key may hold seeds.
        self._wrong_key: tuple[bytes, bytes] | None = None
        self._look_ahead = 0
        self._looked_at = 0.0
        self.offered: Request | None = None
        self._listener = Listener(self._wait, from_thread(self._arrived))

    def _wait(self) -> object:
        member = self._member
        return wait_for_seeds(member.store, member.config.seed_type, can_block=not self._wrong_key)

    def _arrived(self) -> None:
        self._waiting = True
        self._member.poke()

    def fill(self, batch: Batch) -> None:
        batch.seed_type = self._member.config.seed_type
        if self._waiting and self._dispatcher.accepts_work:
            capacity = self._dispatcher.capacity
            batch.want_seeds = min(capacity + self._look_ahead // 4, _MAX_DRAW)
            workers = max(self._member.latest.workers, 1)
            batch.seed_backlog = 2 * capacity * workers + self._look_ahead
            if size := self._member.config.seed_batch:
                batch.want_seeds, batch.seed_backlog = min(size, _MAX_DRAW), size * workers

    def apply(self, batch: Batch, reply: Reply) -> None:
        if not batch.want_seeds:
            if reply.seeds_left and not self._waiting:  # Handed back where no listener hears it.
                self._arrived()
            return
        if reply.wrong_seed_key and reply.wrong_seed_key != self._wrong_key:
            key, found = (part.decode() for part in reply.wrong_seed_key)
            logger.error("%s", wrong_type_message(key, found, batch.seed_type))
        self._wrong_key = reply.wrong_seed_key
        if not reply.seeds_left:
            self._waiting, self._look_ahead = False, 0
            self._listener.arm()
        if reply.seeds:
            jobs = [
                (self._ledger.begin(lease=lease, seed=number, lineage=os.urandom(10)), data)
                for lease, number, data in reply.seeds
            ]
            deferred_from_coro(self._sow(jobs))

    def tick(self, now: float) -> None:
        if not self._waiting or now - self._looked_at < _LOOK_AHEAD_EVERY:
            return
        self._looked_at = now
        # Seeds of a slow host must not hide those of others further down the list.
        if self._member.latest.hungry:
            step = max(self._dispatcher.slots, self._look_ahead // 4)
            self._look_ahead = min(self._look_ahead + step, _MAX_LOOK_AHEAD)
        if self._dispatcher.accepts_work:
            self._member.poke()

    def reset(self, why: str) -> None:
        self._waiting = True

    def left(self) -> None:
        self._listener.stop()

    async def _sow(self, jobs: list[tuple[Job, bytes]]) -> None:
        for job, data in jobs:
            self._current.set(job)
            try:
                await self._schedule(job, data)
            except CloseSpider as closing:
                self._engine.close(closing.reason or "cancelled")
            except Exception as error:
                text = data.decode(self._member.config.seed_encoding, errors="replace")
                # JSON may hold cookies and tokens, and a URL a password.
                shown = "" if "{" in text or "@" in text else f" {text[:200]!r}"
                logger.error("Bad seed%s: %s", shown, error, exc_info=type(error) is not BadSeed)
                job.fail("bad_seed", error, text)
            self._ledger.release(job)

    async def _schedule(self, job: Job, data: bytes) -> None:
        engine = self._member.crawler.engine
        async for output in await self._engine.through_start_middlewares(self._outputs(data)):
            if self._member.close_reason is not None:
                job.interrupted = True
                return
            if isinstance(output, Request):
                self.offered = output
                engine.crawl(output)
            elif output is not None:
                await engine.scraper.start_itemproc_async(output, response=None)

    async def _outputs(self, data: bytes) -> AsyncIterator[Any]:
        spider = self._member.crawler.spider
        assert spider
        make = getattr(spider, "make_request_from_data", None)
        made = make(data) if make else seed_request(spider, data, self._member.config.seed_encoding)
        copies_meta = getattr(make, "__module__", "") == "scrapy_redis.spiders"
        for output in made if isinstance(made, Iterable) and not is_item(made) else [made]:
            if copies_meta:
                check_meta(output.meta)
            yield output


def wrong_type_message(key: str, found: str, expected: str) -> str:
    fixes = {
        "list": ", or unset REDIS_START_URLS_AS_SET and REDIS_START_URLS_AS_ZSET",
        "set": ", or set REDIS_START_URLS_AS_SET = True",
        "zset": ", or set REDIS_START_URLS_AS_ZSET = True and not REDIS_START_URLS_AS_SET",
    }
    command = {"list": "LPUSH", "set": "SADD", "zset": "ZADD"}[expected]
    return (
        f"The seed key {key!r} is a {found}, not a {expected}, so its seeds are not read."
        f" Delete it and add seeds with {command}{fixes.get(found, '')}."
    )
