"""When the run ends: `spider_idle` for the fleet, the vote to finish, and following a stop."""

import logging
import time

from scrapy import signals
from scrapy.exceptions import CloseSpider, DontCloseSpider
from twisted.python.failure import Failure

from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.worker.intake import Intake
from scrapy_dist.worker.member import FATAL, Member, Part
from scrapy_dist.worker.private.components import StartVerdict
from scrapy_dist.worker.private.engine import Engine

logger = logging.getLogger(__name__)

FEED_FAILED = "feed_failed"
ONE_WORKER_REASONS = ("shutdown", "memusage_exceeded", FEED_FAILED, *FATAL.values())
ERROR_REASONS = ("start_error", "closespider_errorcount", FEED_FAILED, *FATAL.values())
_IDLE_INTERVAL = 5  # As in Scrapy.
_ASK_AGAIN = 0.05


class Ending(Part):
    def __init__(self, member: Member, engine: Engine, intake: Intake, ended: str = "") -> None:
        self._member = member
        self._engine = engine
        self._intake = intake
        self._robots = StartVerdict(member.crawler)
        self._shared_flags: set[str] = set()
        self._ended = ended
        self._idle_since: float | None = None
        self._asked_epoch = -1
        self._ask_at = 0.0
        self._vote = -1
        self._fleet_has_worked = False
        engine.on_idle(self._engine_is_idle)

    @property
    def fleet_is_idle(self) -> bool:
        return bool(self._ended) or (self._idle_since is not None and self._member.in_sync)

    def fill(self, batch: Batch) -> None:
        batch.vote = self._vote
        flags = self._robots.raised() | ({"start_error"} if self._engine.start_failed else set())
        for flag in flags - self._shared_flags:
            self._member.send(("tally", flag, 1, False))
        self._shared_flags |= flags

    def apply(self, batch: Batch, reply: Reply) -> None:
        self._idle_since = time.monotonic() - reply.idle_for if reply.idle_for >= 0 else None
        if not self._fleet_has_worked and (reply.grants or reply.seeds or reply.workers > 1):
            self._fleet_has_worked = True
        if reply.ended or reply.stopped:
            self._close(reply.ended or "shutdown")
        elif self._idle_since is not None:
            self._engine.wake()

    def tick(self, now: float) -> None:
        if self._ended:
            self._close(self._ended)
        elif self._idle_since is not None and now >= self._ask_at:
            self._engine.wake()

    def reset(self, why: str) -> None:
        self._idle_since, self._asked_epoch, self._vote = None, -1, -1
        self._shared_flags = set()
        if why in FATAL:
            self._close(FATAL[why])

    def closing(self, reason: str) -> None:
        if reason not in ONE_WORKER_REASONS and not self._ended:
            self._member.send(("stop", str(reason) or "cancelled"), within=0)

    def left(self) -> None:
        latest, keys = self._member.latest, self._member.config.keys
        if self._ended == "finished" and not self._fleet_has_worked:
            logger.info(
                "There was nothing to crawl: no start request, and no seed in %s. To wait for"
                " seeds, make the spider a RedisSpider, give it a redis_key, or set"
                " DIST_KEEP_ALIVE.",
                ", ".join(keys.seeds),
            )
        if latest.failed or latest.failed_dropped:
            job = f" -s DIST_JOB={keys.job}" if keys.job else ""
            logger.warning(
                "Failed requests: %d. List them with `scrapy dist failed %s%s`, and queue them"
                " again with `scrapy dist retry`.",
                *(latest.failed + latest.failed_dropped, keys.spider, job),
            )

    def _close(self, reason: str) -> None:
        self._ended = reason
        if self._member.close_reason is None and self._engine.is_running:
            self._member.close_reason = reason
            self._engine.close(reason, error=reason in ERROR_REASONS)

    def _engine_is_idle(self) -> None:
        member, now = self._member, time.monotonic()
        if self._ended:
            self._close(self._ended)
        elif member.latest.epoch != self._asked_epoch or now >= self._ask_at:
            self._asked_epoch, self._ask_at = member.latest.epoch, now + _IDLE_INTERVAL
            reason = self._ask_handlers(now)
            vote = member.latest.epoch if reason else -1
            if reason and reason != "finished":
                member.send(("propose", reason))
            if vote != self._vote:
                self._vote = vote
                member.poke()

    def _ask_handlers(self, now: float) -> str | None:
        """The reason to end the run, unless something stands against that.

        A request that they add moves the epoch, which voids the vote. A duplicate does not, as it
        would not keep Scrapy going either.
        """
        member, crawler = self._member, self._member.crawler
        self._robots.adopt(member.latest.tallies)
        unfiltered = self._intake.unfiltered_from_handlers
        results = crawler.signals.send_catch_log(
            signals.spider_idle, spider=crawler.spider, dont_log=(DontCloseSpider, CloseSpider)
        )
        raised = [result.value for _, result in results if isinstance(result, Failure)]
        if self._intake.unfiltered_from_handlers != unfiltered:
            # If another worker's copy has been crawled already, ours may have a next phase.
            self._ask_at = now + _ASK_AGAIN
            return None
        if any(isinstance(error, DontCloseSpider) for error in raised):
            return None
        for error in raised:
            if isinstance(error, CloseSpider):
                return error.reason or "cancelled"
        if member.config.keep_alive:
            assert self._idle_since is not None
            deadline = self._idle_since + (member.config.max_idle_time or float("inf"))
            if now < deadline:
                self._ask_at = min(self._ask_at, deadline)
                return None
        return "start_error" if member.latest.tallies.get("start_error") else "finished"
