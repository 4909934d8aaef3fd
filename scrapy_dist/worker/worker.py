"""Puts the parts of a worker together, and routes the scheduler's calls to them."""

import logging
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.settings import BaseSettings
from scrapy.utils.asyncio import is_asyncio_available
from scrapy.utils.misc import load_object

from scrapy_dist.connection import explained
from scrapy_dist.errors import DistError
from scrapy_dist.store.entry import Claim
from scrapy_dist.store.messages import Op
from scrapy_dist.worker import collector
from scrapy_dist.worker.close_limits import CloseLimits
from scrapy_dist.worker.codec.classes import Classes, has_only_attributes
from scrapy_dist.worker.codec.requests import Codec, stored_url
from scrapy_dist.worker.codec.values import Undecodable
from scrapy_dist.worker.cookies import Cookies
from scrapy_dist.worker.dispatcher import Dispatcher
from scrapy_dist.worker.ending import Ending
from scrapy_dist.worker.feed_targets import FeedTargets
from scrapy_dist.worker.feed_watch import FeedWatch
from scrapy_dist.worker.feeds import Feeds
from scrapy_dist.worker.filtering import Filter
from scrapy_dist.worker.forgetting import Forgetting
from scrapy_dist.worker.history_feed import HistoryFeed
from scrapy_dist.worker.intake import Intake
from scrapy_dist.worker.jobs import Job, Ledger, Ticket, short_hash
from scrapy_dist.worker.joining import argument_digests
from scrapy_dist.worker.listeners import Listener, wait_for_bell
from scrapy_dist.worker.member import Part, new_member
from scrapy_dist.worker.politeness import Brake, limit_terms
from scrapy_dist.worker.private.downloader import Downloader
from scrapy_dist.worker.private.engine import Engine
from scrapy_dist.worker.private.output import schedule_requests_together
from scrapy_dist.worker.private.signals import skip_unheard_signals
from scrapy_dist.worker.renamed import take_over
from scrapy_dist.worker.seeds import Seeds
from scrapy_dist.worker.seen_keys import SeenKeys
from scrapy_dist.worker.shortcuts import EarlyDrop
from scrapy_dist.worker.start import Start
from scrapy_dist.worker.steering import Steering
from scrapy_dist.worker.tracker import Tracker
from scrapy_dist.worker.waiting import from_thread

logger = logging.getLogger(__name__)


class Worker(Part):
    def __init__(self, crawler: Crawler, dupefilter: Any) -> None:
        """Joins the run. A refusal must come now, before pipelines and feeds are opened."""
        spider = crawler.spider
        assert spider
        self._takes_work = True
        self._engine = engine = Engine(crawler)
        self._codec = Codec(spider, Classes(registered_types(crawler.settings)))
        self.values = self._codec.values
        self.member = member = new_member(crawler)
        spider.dist_worker = member.name  # type: ignore[attr-defined]
        self._targets = FeedTargets(crawler)
        collector.thaw()  # Another crawler may have hidden the frame that holds them.
        arguments = argument_digests(crawler)
        try:
            admission = member.join(
                arguments=False if arguments is None else arguments,
                **limit_terms(crawler.settings, member.config, spider),
                **self._targets.terms(),
            )
            self._targets.check(admission)
        except DistError:
            self._targets.release()
            raise

        self.started_run = admission.outcome == "starts"
        self._current: ContextVar[Job | None] = ContextVar("job", default=None)
        current, downloader, feeds = self._current, Downloader(crawler), Feeds(member)
        self.feeds = feeds
        self._ledger = ledger = Ledger(member, feeds)
        self._dispatcher = dispatcher = Dispatcher(member, engine, ledger, self._unpack)
        self.filter = Filter(crawler, dupefilter)
        if member.active:
            with explained(member.store.client):
                take_over(member, dupefilter, admission)
                self.filter.stored_as = SeenKeys(member.store, crawler, dupefilter)
        self._intake = Intake(member, ledger, dispatcher, self._codec, self.filter, downloader)
        self._start = Start(member, engine, ledger, self._intake, current)
        self._ending = Ending(member, engine, self._intake, ended=admission.detail)
        self._tracker = Tracker(member, engine, dispatcher, downloader, feeds, current)
        self.feed_watch = FeedWatch(crawler, self._tracker.export_failed)
        ledger.patience = dispatcher.patience
        dispatcher.gate = lambda: self._start.spider_is_set_up
        if not member.active:
            return

        self._seeds = Seeds(member, engine, ledger, dispatcher, current)
        self._bell = Listener(lambda: wait_for_bell(member.store, member.id), self._rung)
        self._poke = from_thread(member.poke)
        self._bell.arm()
        member.parts.append(Forgetting(member, self.filter.forget_all, polls=False))
        # Cookies come before the requests that need them; the ledger after what ends jobs.
        cookies = crawler.get_downloader_middleware(CookiesMiddleware)
        if cookies and member.config.share_cookies:
            member.parts.append(Cookies(member, self._codec.values, cookies))
        member.parts += [self, self._intake, dispatcher, self._seeds, self._start, ledger, feeds]
        self.limits = CloseLimits(member, engine)
        member.parts += [self._tracker, self.limits, Brake(member), Steering(member), self._ending]
        member.parts.append(HistoryFeed(member))

    def take_no_work(self) -> None:
        """Call before `open`. Without start(), the gate for requests and seeds stays shut."""
        self._takes_work = False
        if self.member.active:
            self.member.parts.remove(self._start)

    def open(self, *, stock_scheduler: bool) -> None:
        """`stock_scheduler`: no subclass of ours is there to see each request."""
        if stock_scheduler:
            EarlyDrop(self.member.crawler, self.filter)
        skip_unheard_signals(self.member.crawler)
        if is_asyncio_available():
            schedule_requests_together(self.member.crawler)
        if self.member.active:
            collector.freeze()
        starts = self.member.active and self._takes_work
        self._engine.wrap_start(self._start.outputs if starts else _nothing)

    def enqueue(self, request: Request) -> bool:
        if not self.member.active:
            return False
        if self._start.offers(request):
            return self._start.enqueue(request)
        job = self._current.get()
        if job is None or not job.open:
            # What a request left behind, such as a timer, exists on this worker alone.
            return self._intake.from_elsewhere(request, every_worker=job is None)
        if request is self._seeds.offered:
            self._seeds.offered = None
            return self._intake.from_seed(request, job)
        return self._intake.from_job(request, job, replaces=request is self._tracker.replacement)

    def next_request(self) -> Request | None:
        # The engine was woken by some request's code, and what it does next is not that one's.
        self._current.set(None)
        return self._tracker.next_request()

    def has_pending_requests(self) -> bool:
        return not self._ending.fleet_is_idle

    def commit_with_request(self, op: Op, size: int, *, for_feed: bool = False) -> None:
        """Have `op`, of about `size` bytes, applied with the current request's acknowledgement.

        `for_feed`: also when the request is replayed because a feed has lost its items.
        """
        job = self._current.get()
        if job and job.open:
            self._ledger.add_item(job, op, size, for_feed=for_feed)
        else:
            self.member.send(op)

    def left(self) -> None:
        self._bell.stop()
        self._targets.release()
        collector.thaw()

    def _rung(self) -> None:
        self._bell.arm()
        self._poke()

    def _unpack(self, claim: Claim) -> Ticket | None:
        job = self._ledger.begin(lease=claim.lease, items_stored=claim.items_stored)
        try:
            request, notes = self._codec.decode(claim.payload)
        except Undecodable as error:
            url = stored_url(claim.payload)
            logger.error("The stored request for %r goes to the failed list: %s", url, error)
            job.fail("undecodable", str(error), url)
            self._ledger.release(job)
            return None
        job.lineage, job.seed = notes.lineage or short_hash(claim.payload), notes.seed
        return Ticket(request, job, stored=True, suspect=claim.suspect)


async def _nothing(start: AsyncIterator[Any]) -> AsyncIterator[Any]:
    return
    yield


def registered_types(settings: BaseSettings) -> list[type]:
    types = []
    for entry in settings.getlist("DIST_TYPES"):
        try:
            cls = load_object(entry)
        except (ImportError, NameError, TypeError, ValueError) as error:
            raise DistError(f"DIST_TYPES: cannot load {entry!r}: {error}") from None
        if not isinstance(cls, type) or not has_only_attributes(cls):
            raise DistError(
                f"DIST_TYPES: {entry!r} must be a class that keeps its state in attributes, with"
                " no __new__ of its own and no built-in base."
            )
        types.append(cls)
    return types
