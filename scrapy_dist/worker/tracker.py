"""Follows each request through Scrapy, and notes on its job how it ended."""

import asyncio
import logging
from contextvars import ContextVar
from typing import Any

from scrapy import Request, signals
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError
from twisted.internet.defer import CancelledError
from twisted.python.failure import Failure

from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.worker.dispatcher import Dispatcher
from scrapy_dist.worker.ending import FEED_FAILED
from scrapy_dist.worker.feeds import Feeds
from scrapy_dist.worker.jobs import Job, Ticket
from scrapy_dist.worker.member import Member, Part
from scrapy_dist.worker.politeness import Pacer
from scrapy_dist.worker.private.downloader import Downloader, Slot
from scrapy_dist.worker.private.engine import Engine
from scrapy_dist.worker.private.invocation import fail_command

logger = logging.getLogger(__name__)


class Tracker(Part):
    def __init__(
        self,
        member: Member,
        engine: Engine,
        dispatcher: Dispatcher,
        downloader: Downloader,
        feeds: Feeds,
        current: ContextVar[Job | None],
    ) -> None:
        self.current = current
        self.replacement: Request | None = None  # The retry or redirect of a stored request.
        self._member = member
        self._engine = engine
        self._dispatcher = dispatcher
        self._pacer = Pacer(member, dispatcher, downloader)
        self._feeds = feeds
        # By identity, of the request and of its result: `meta` is inherited by children.
        self._tickets: dict[int, Ticket] = {}
        self._told_full = False
        crawler = member.crawler
        self._retry_codes = {int(code) for code in crawler.settings.getlist("RETRY_HTTP_CODES")}
        crawler.signals.connect(self._spider_error, signals.spider_error)
        crawler.signals.connect(self._item_error, signals.item_error)
        crawler.signals.connect(self._feeds_are_open, signals.engine_started)
        engine.follow(self)
        downloader.on_transfer(self._transfer_starts, self._transfer_ends)

    def next_request(self) -> Request | None:
        if (ticket := self._dispatcher.take()) is None:
            return None
        if id(ticket.request) in self._tickets:  # The same object, yielded twice.
            ticket.request = ticket.request.copy()
        self._tickets[id(ticket.request)] = ticket
        self._pacer.let_go(ticket)
        return ticket.request

    def ticket_of(self, request_or_result: object) -> Ticket | None:
        return self._tickets.get(id(request_or_result))

    def _transfer_starts(self, request: Request, slot: Slot) -> None:
        if ticket := self.ticket_of(request):
            self._pacer.transfer_starts(ticket, slot)

    def _transfer_ends(self, request: Request, slot: Slot, response: Response | None) -> None:
        if ticket := self.ticket_of(request):
            self._pacer.transfer_ends(ticket, slot, response)
        elif response is not None:
            self._pacer.rest(request, response)

    def downloaded(self, ticket: Ticket, result: Any) -> None:
        self._dispatcher.free_permit(ticket)
        if isinstance(result, Request):
            self.replacement = result if ticket.stored else None
            return
        ticket.result = result
        self._tickets[id(result)] = ticket
        if isinstance(result, Failure):
            closing = self._member.close_reason is not None
            cancelled = closing and isinstance(
                result.value, CancelledError | asyncio.CancelledError
            )
            ticket.job.interrupted |= cancelled
            ticket.unanswered = isinstance(result.value, CloseSpider)

    def errback_starts(self, ticket: Ticket | None) -> None:
        if ticket:  # Older versions of Scrapy treat CloseSpider as any download error.
            ticket.unanswered = False

    def unhandled(self, ticket: Ticket | None, failure: Failure) -> None:
        error = failure.value
        if ticket is None or error is None:
            return
        if isinstance(error, HttpError):
            if error.response.status in self._retry_codes:
                ticket.job.fail("download", f"HTTP {error.response.status}", ticket.request.url)
        elif not isinstance(error, IgnoreRequest):
            ticket.job.fail("download", error, ticket.request.url)

    def done(self, ticket: Ticket) -> None:
        self._tickets.pop(id(ticket.request), None)
        self._tickets.pop(id(ticket.result), None)
        # Contexts outlive the request, and the response must not live on in them.
        ticket.result = self.replacement = None
        # After a fast stop, any download that the callback awaited may have been cut short.
        ticket.job.interrupted |= ticket.unanswered or self._engine.drops_downloads
        self._dispatcher.done(ticket)

    def export_failed(self, error: Exception, response: object) -> None:
        if not isinstance(error, OSError):  # It is this item that the feed cannot take.
            self._fail("pipeline", error, response)
            return
        if job := self._job_of(response):
            job.interrupted = True
        if self._member.close_reason is None:
            logger.critical("A feed cannot be written, so this worker stops: %s", error)
            self._member.close_reason = FEED_FAILED
            fail_command()
            self._engine.close(FEED_FAILED, error=True)

    def _job_of(self, response: object) -> Job | None:
        ticket = self.ticket_of(response)
        return ticket.job if ticket else self.current.get()

    def _fail(self, reason: str, error: BaseException | None, response: object) -> None:
        ticket = self.ticket_of(response)
        if error is not None and (job := self._job_of(response)):
            job.fail(reason, error, ticket.request.url if ticket else "")

    def _spider_error(self, failure: Failure, response: object) -> None:
        if response is not None:
            self._fail("callback", failure.value, response)

    def _item_error(self, failure: Failure, response: object) -> None:
        self._fail("pipeline", failure.value, response)

    def _feeds_are_open(self) -> None:
        if self._feeds.volatile:
            self._member.crawler.signals.connect(self._item_scraped, signals.item_scraped)

    def _item_scraped(self) -> None:
        if job := self.current.get():
            job.scraped = True

    def apply(self, batch: Batch, reply: Reply) -> None:
        self._pacer.limits.shorten_delays(reply.grants)
        if reply.failed_dropped and not self._told_full:
            self._told_full = True
            logger.warning(
                "The failed list is full, with %d entries. Further failures are only counted.",
                reply.failed,
            )
