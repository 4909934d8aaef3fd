"""A pool's parent: a member of the run that takes no requests.

So it decides once whether the run starts or resumes, its feeds follow the rules of any worker's,
and the run cannot finish before it has seen the last item.
"""

import logging
import time
from contextlib import suppress
from typing import Any

from redis.exceptions import RedisError
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter
from scrapy.settings import Settings

from scrapy_dist.pool import preparation
from scrapy_dist.pool.interrupts import Interrupts
from scrapy_dist.pool.launch import crawl
from scrapy_dist.pool.plan import Plan
from scrapy_dist.pool.progress import Progress, Result
from scrapy_dist.pool.receiver import Receiver
from scrapy_dist.pool.supervisor import Supervisor
from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.store.totals import read_totals
from scrapy_dist.worker.ending import ERROR_REASONS, ONE_WORKER_REASONS
from scrapy_dist.worker.member import Part
from scrapy_dist.worker.private.engine import Engine
from scrapy_dist.worker.private.scraper import around_pipelines_closing
from scrapy_dist.worker.waiting import sleep
from scrapy_dist.worker.worker import Worker

logger = logging.getLogger(__name__)

_NEWS_INTERVAL = 0.25


class Parent(Part):
    def __init__(self, plan: Plan, settings: Settings, show_progress: bool) -> None:
        preparation.choose_log_level(settings)
        self._progress = Progress(settings, show_progress)
        plan.settings += [
            (name, settings[name], settings.getpriority(name) or 0)
            for name in ("LOG_LEVEL", "LOG_FORMAT")
        ]
        self._plan = plan
        self._settings = settings
        self._interrupts = Interrupts(self._interrupted)
        self._told = 0
        self._supervisor: Supervisor | None = None
        self._receiver: Receiver | None = None
        self._last_ticket = 0
        self._reason, self._error = "shutdown", False

    def run(self) -> Result:
        began = time.monotonic()
        try:
            with preparation.refusals_raised_only():
                crawl(self._plan, self._settings, self)
        finally:
            if self._supervisor and self._supervisor.thread.is_alive():
                self._supervisor.killing = True
                self._supervisor.thread.join()
            self._interrupts.restore()
        result = self._result(time.monotonic() - began)
        self._progress.say(result.summary())
        return result

    def configure(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._had_ended = preparation.prepare_parent(self._plan, crawler)
        crawler.signals.connect(self._start, signals.engine_started)
        crawler.signals.connect(self._closed, signals.spider_closed)

    def joined(self, worker: Worker) -> None:
        worker.take_no_work()
        self._worker, self._member = worker, worker.member
        self._engine = Engine(self._crawler)
        self._feed_watch = worker.feed_watch
        self._supervisor = Supervisor(self._plan, self._member, self._is_behind)
        if self._member.active:
            self._member.parts.append(self)
            if self._had_ended:
                self._progress.say(
                    "The last run has ended, but left items. They are all that is done."
                )
                self._member.send(("stop", self._had_ended), within=0)

    def _start(self) -> None:
        if not self._member.active or self._member.close_reason is not None:
            return
        assert self._supervisor
        if self._plan.items_to_parent:
            self._receiver = Receiver(self._worker, self._plan.id)
            self._member.parts.append(self._receiver)
            self._feed_watch.on_error = self._receiver.export_failed
        around_pipelines_closing(self._crawler, self._outlast_workers, self._pipelines_closed)
        self._interrupts.install()
        self._supervisor.ending |= bool(self._had_ended)
        self._supervisor.thread.start()

    def _is_behind(self) -> bool:
        return bool(self._receiver and self._receiver.reader.is_behind)

    def _interrupted(self, count: int) -> None:
        assert self._supervisor
        self._supervisor.draining = True
        if count > 1:
            self._supervisor.killing = True
            if self._receiver:
                self._receiver.halted = True

    def fill(self, batch: Batch) -> None:
        # Only a worker runs the spider's idle handlers, so the run must not end without one.
        batch.busy |= not (self._supervisor and self._supervisor.has_worker)

    def apply(self, batch: Batch, reply: Reply) -> None:
        assert self._supervisor
        self._supervisor.queued = reply.queued

    def tick(self, now: float) -> None:
        assert self._supervisor
        self._member.poke(_NEWS_INTERVAL)
        if self._receiver and self._receiver.broken:
            self._supervisor.draining = True
        if self._told < min(self._interrupts.count, 2):
            self._told = self._interrupts.count
            self._progress.say(
                "Finishing what is under way. Press Ctrl-C again to stop at once."
                if self._told == 1
                else "Stopping. What was under way is done again when the crawl resumes."
            )
        pages, items = self._counts()
        workers = len(self._supervisor.processes)
        self._progress.update(now, pages, items, self._member.latest.queued, workers)
        if self._member.close_reason is None and not self._had_ended and self._is_settled():
            self._engine.close("shutdown")

    def closing(self, reason: str) -> None:
        assert self._supervisor
        if reason not in ONE_WORKER_REASONS:
            self._supervisor.ending = True
            return
        self._supervisor.draining = True
        latest = self._member.latest
        untouched = not self._supervisor.totals.member and latest.workers <= 1 and not latest.queued
        if self._worker.started_run and untouched:
            # There is nothing to resume, and a run that resumes would refuse -O.
            self._member.send(("stop", "shutdown"))

    def _is_settled(self) -> bool:
        """Whether the workers have exited and their last item is through."""
        if not (self._supervisor and self._supervisor.done):
            return False
        if not self._receiver:
            return True
        self._last_ticket = self._last_ticket or self._receiver.reader.ask()
        return self._receiver.has_processed(self._last_ticket)

    async def _outlast_workers(self) -> None:
        member = self._member
        while not self._is_settled():
            await sleep(0.01)
        if self._receiver:
            self._receiver.halted = True
            self._receiver.mark()
            while member.active and not member.in_sync and self._interrupts.count < 2:
                await sleep(0.01)

    def _pipelines_closed(self) -> None:
        if self._receiver and self._crawler.get_extension(FeedExporter):
            self._crawler.signals.connect(self._receiver.close, signals.feed_exporter_closed)
        elif self._receiver:
            self._receiver.close()

    def _closed(self, reason: str, error: bool = False) -> None:
        self._reason, self._error = str(reason), error

    def _counts(self) -> tuple[int, int]:
        assert self._supervisor
        totals = self._supervisor.totals
        return totals.pages, totals.items + self._crawler.stats.get_value("item_scraped_count", 0)

    def _result(self, seconds: float) -> Result:
        assert self._supervisor
        member, supervisor = self._member, self._supervisor
        stats: dict[str, Any] = {}
        with suppress(RedisError):
            stats = read_totals(member.store)
        code, problem = self._verdict()
        failed = member.latest.failed + member.latest.failed_dropped
        return Result(
            *(code, self._reason, problem, *self._counts(), failed),
            restarts=supervisor.restarts,
            seconds=seconds,
            sizes=supervisor.sizes,
            stats=stats,
        )

    def _verdict(self) -> tuple[int, str]:
        assert self._supervisor
        totals, interrupts, reason = self._supervisor.totals, self._interrupts, self._reason
        if self._supervisor.problem:
            return 1, self._supervisor.problem
        if lost := totals.lost_items + (self._receiver.lost if self._receiver else 0):
            return 1, f"items that could not reach the parent: {lost:,}"
        if self._receiver and self._receiver.broken:
            return 1, f"a feed cannot be written, so items wait in Redis: {self._receiver.broken}"
        if self._feed_watch.failed:
            return 1, "a feed is not complete"
        if self._error or totals.error or reason in (*ERROR_REASONS, "memusage_exceeded"):
            return 1, "the log has the error"
        # A crawl that waits for seeds has no other end.
        as_asked = reason != "shutdown" or self._member.config.keep_alive
        if interrupts.count > 1 or (interrupts.count and not as_asked):
            return 128 + interrupts.signal, "run it again to resume"
        return (0, "") if as_asked else (1, "run it again to resume")
