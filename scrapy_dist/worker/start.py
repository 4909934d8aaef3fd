"""start() on a fleet.

Every worker runs it and sends its requests; marks make each count once. One worker, the leader,
also handles what marks cannot: items, local requests and repeats. If the leader goes before it has
finished, the next one runs start() again and skips what is known to be done.
"""

import logging
import time
from collections.abc import AsyncIterator
from contextvars import ContextVar
from functools import partial
from typing import Any

from scrapy import Request
from scrapy.exceptions import CloseSpider
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import CancelledError

from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.worker.intake import Intake, identity
from scrapy_dist.worker.jobs import Job, Ledger
from scrapy_dist.worker.member import Member, Part
from scrapy_dist.worker.outbox import Commit
from scrapy_dist.worker.private.engine import Engine
from scrapy_dist.worker.waiting import sleep, until

logger = logging.getLogger(__name__)

_MAX_OPEN = 1000  # Items and local requests of start() that are under way.
_MAX_QUEUED = 2_000_000  # An endless start() must not fill Redis.
_SET_UP_TIME = 10  # How long requests wait for start() to set up the spider's state.
_BREATH = 0.01  # A busy engine reads start() without ever yielding to the event loop.

# A successor skips only while start() is this quick in all. A poller would else stay silent for
# as long as the last leader ran.
_CATCH_UP_TIME = 2


class Start(Part):
    def __init__(
        self,
        member: Member,
        engine: Engine,
        ledger: Ledger,
        intake: Intake,
        current: ContextVar[Job | None],
    ) -> None:
        self._member = member
        self._engine = engine
        self._ledger = ledger
        self._intake = intake
        self._current = current
        self._running = True
        self._set_up_by: float | None = None
        self._leading_as: bytes | None = None  # The member's id, while this pass is the leader's.
        self._position = 0
        self._complete = False
        self._reported: tuple[int, bool] | None = None
        self._open: dict[int, None] = {}  # Positions, in order.
        self._offered: tuple[Request, bool] | None = None
        self._digest = b""

    @property
    def spider_is_set_up(self) -> bool:
        return self._set_up_by is not None and time.monotonic() >= self._set_up_by

    @property
    def _leads(self) -> bool:
        return self._leading_as == self._member.id

    @property
    def _must_take_over(self) -> bool:
        latest = self._member.latest
        return latest.leader and not latest.start_done and not self._leads

    def offers(self, request: Request) -> bool:
        return self._offered is not None and self._offered[0] is request

    def enqueue(self, request: Request) -> bool:
        assert self._offered
        (_, repeatable), self._offered = self._offered, None
        result = self._intake.from_start(request, leads=self._leads, repeatable=repeatable)
        if isinstance(result, Job):
            self._track(result)
        return bool(result)

    async def outputs(self, source: AsyncIterator[Any]) -> AsyncIterator[Request]:
        """Stands between start() and the engine."""
        member = self._member
        self._running = True
        member.poke()
        await until(lambda: member.latest.now or not member.active)
        self._set_up_by = self._set_up_by or time.monotonic() + _SET_UP_TIME
        try:
            while member.active:
                async for request in self._one_pass(source):
                    yield request
                if not self._must_take_over:
                    break
                source = await self._engine.new_start()
        except Exception as error:
            # Without asyncio, this is how a stopping engine cancels it. It has not ended.
            if isinstance(error, CancelledError) and not self._engine.is_running:
                return
            self._complete = not isinstance(error, CloseSpider)
            raise
        finally:
            self._running, self._set_up_by = False, 0
            member.poke()

    async def _one_pass(self, source: AsyncIterator[Any]) -> AsyncIterator[Request]:
        member = self._member
        self._leading_as = member.id if self._must_take_over else None
        self._position, self._complete, self._open, self._reported = 0, False, {}, None
        skip_to = member.latest.start_position if self._leads else 0
        total, inside, breathed = 0, 0.0, time.monotonic()
        asked = breathed
        async for output in source:
            now = time.monotonic()
            inside += now - asked
            if self._set_up_by:
                self._set_up_by = 0
                member.poke()
            if self._must_take_over:
                return
            is_new = self._position >= skip_to or inside > _CATCH_UP_TIME
            if isinstance(output, Request):
                total += int.from_bytes(identity(output))
                self._offered = (output, is_new)
                yield output
            elif self._leads and is_new and output is not None:
                self._process_item(output)
            self._position += 1
            if now - breathed > _BREATH:
                await sleep(0)
                await until(self._has_room)
                breathed = time.monotonic()
            asked = time.monotonic()
        self._complete = True
        self._digest = str(total).encode()
        member.send(("start_digest", self._digest))

    def _has_room(self) -> bool:
        member = self._member
        crowded = member.outbox.full or member.latest.queued > _MAX_QUEUED
        return not member.active or not (crowded or len(self._open) > _MAX_OPEN)

    def _process_item(self, item: Any) -> None:
        job = self._ledger.begin()
        self._track(job)
        token = self._current.set(job)
        scraper = self._member.crawler.engine.scraper
        processing = deferred_from_coro(scraper.start_itemproc_async(item, response=None))
        self._current.reset(token)
        processing.addBoth(lambda _: self._ledger.release(job))

    def _track(self, job: Job) -> None:
        self._open[self._position] = None
        job.on_end = partial(self._ended, job, self._open, self._position)

    def _ended(self, job: Job, positions: dict[int, None], position: int) -> None:
        if not job.interrupted:
            del positions[position]

    def fill(self, batch: Batch) -> None:
        batch.can_lead = self._member.close_reason is None
        batch.busy |= self._running and self._member.close_reason is None
        progress = (next(iter(self._open), self._position), self._complete and not self._open)
        if self._leads and progress != self._reported:
            self._reported = progress
            self._member.commit(Commit([("start_progress", *progress)], needs_lease=True))

    def apply(self, batch: Batch, reply: Reply) -> None:
        if self._digest and reply.start_digest and self._member.in_sync:
            if reply.start_digest != self._digest:
                logger.warning(
                    "start() yielded other requests here than on another worker. All of them"
                    " are crawled, so the result may differ from that of a single process."
                )
            self._digest = b""
        if reply.start_done or not reply.leader:
            self._leading_as = None
        if self._must_take_over and not self._running and self._member.close_reason is None:
            logger.info("The worker that led start() is gone. This one runs it again.")
            self._running = True
            deferred_from_coro(self._run_again())

    async def _run_again(self) -> None:
        await self._engine.consume_start(self.outputs(await self._engine.new_start()))
