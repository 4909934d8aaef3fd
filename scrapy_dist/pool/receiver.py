"""Puts the workers' items through the parent's pipelines and feeds.

An item stays in Redis until it is flushed to a line-based feed, or until any other feed is stored.
"""

import logging
from collections import deque
from typing import Any

from scrapy import signals
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from twisted.python.failure import Failure

from scrapy_dist.pool.reader import Reader
from scrapy_dist.pool.sender import unpack_item
from scrapy_dist.store.messages import Batch, Op, Reply
from scrapy_dist.worker.jobs import failure_record
from scrapy_dist.worker.member import LINGER, Part
from scrapy_dist.worker.waiting import from_thread
from scrapy_dist.worker.worker import Worker

logger = logging.getLogger(__name__)


class Receiver(Part):
    def __init__(self, worker: Worker, pool: str) -> None:
        self.lost = 0
        self.halted = False  # Take no further item. May be set by a signal handler.
        self.broken: OSError | None = None  # Why a feed cannot be written.
        self._worker = worker
        self._member = member = worker.member
        self._width = max(member.crawler.settings.getint("CONCURRENT_ITEMS"), 1)
        self._runners = 0
        self._open: dict[int, None] = {}  # Positions, in order.
        self._next = 0
        self._marks: deque[tuple[int, Op | None]] = deque()  # A position, and what it waits for.
        self._marked = 0
        self._leaving_with_batch = 0
        self._idle: tuple[int, int] | None = None  # The fleet's epoch, and a ticket taken then.
        self.reader = Reader(member, pool, from_thread(self._arrived))
        member.crawler.signals.connect(self._item_error, signals.item_error)
        member.parts.remove(worker.feeds)  # `mark` flushes them, to learn whether that worked.

    def has_processed(self, ticket: int) -> bool:
        """Whether all that Redis held at `reader.ask()` is through, or is to stay there."""
        read = self.halted or (self.reader.has_read(ticket) and not self.reader.inbox)
        return read and not self._open

    def mark(self) -> None:
        """Flush the feeds, and note how far they have got."""
        try:
            self._worker.feeds.flush()
        except OSError as error:
            self.export_failed(error)
        position = next(iter(self._open), self._next)
        if position > self._marked and not self.broken:
            feeds, self._marked = self._worker.feeds, position
            self._marks.append((position, feeds.park(0, []) if feeds.volatile else None))

    def export_failed(self, error: Exception, response: Any = None) -> None:
        if isinstance(error, OSError):
            self.broken, self.halted = self.broken or error, True
        else:
            self._fail("pipeline", error, getattr(response, "url", ""))

    def close(self) -> None:
        """Call when the feeds have closed."""
        self.reader.done = self._safe_position()
        self.reader.close()

    def fill(self, batch: Batch) -> None:
        self.mark()
        # What pipelines have sent to Redis must go with this batch, or have gone.
        if not self._member.outbox.has_batch:
            self._leaving_with_batch = self._safe_position()
        batch.busy |= bool(self._open or self.reader.inbox or self.halted)
        if not (self._idle and self._idle[0] == batch.vote and self.has_processed(self._idle[1])):
            batch.vote = -1

    def apply(self, batch: Batch, reply: Reply) -> None:
        if not batch.rejoin:
            self.reader.done = max(self.reader.done, self._leaving_with_batch)
        if reply.idle_for < 0:
            self._idle = None
        elif not self._idle or self._idle[0] != reply.epoch:
            self._idle = (reply.epoch, self.reader.ask())

    def _safe_position(self) -> int:
        position = self._leaving_with_batch
        while self._marks:
            marked, parked = self._marks[0]
            if parked and not self._worker.feeds.has_saved(parked):
                break
            position = marked
            self._marks.popleft()
        return position

    def _arrived(self) -> None:
        self._member.poke(LINGER)
        for _ in range(min(self._width - self._runners, len(self.reader.inbox))):
            self._runners += 1
            deferred_from_coro(self._run())

    async def _run(self) -> None:
        inbox = self.reader.inbox
        while inbox and not self.halted:
            position, packed = inbox.popleft()
            self._open[position], self._next = None, position + 1
            try:
                await self._process(packed)
            except Exception as error:
                logger.error("An item from a worker cannot be taken up by the parent: %r", error)
                self.lost += 1
                self._fail("undecodable", error, "")
            del self._open[position]
        self._runners -= 1
        self._member.poke(LINGER)

    async def _process(self, packed: bytes) -> None:
        item, url = unpack_item(self._worker.values, packed)
        scraper = self._member.crawler.engine.scraper
        await scraper.start_itemproc_async(item, response=Response(url) if url else None)

    def _item_error(self, failure: Failure, response: Any) -> None:
        self._fail("pipeline", failure.value, getattr(response, "url", ""))

    def _fail(self, reason: str, error: BaseException | None, url: str) -> None:
        # Without a lease: its request is done.
        self._member.send(("fail", 0, *failure_record(reason, error or "", url)))
