"""This crawler's membership of a run: it joins, exchanges batches, and leaves."""

import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty
from typing import Any

from scrapy.crawler import Crawler
from scrapy.utils.asyncio import CallLaterResult

from scrapy_dist.config import read_config
from scrapy_dist.connection import address, store_client
from scrapy_dist.errors import DistError
from scrapy_dist.store.crawl import Admission, Application, Store
from scrapy_dist.store.messages import Batch, Op, Reply
from scrapy_dist.worker import joining
from scrapy_dist.worker.link import Link
from scrapy_dist.worker.outbox import Commit, Outbox, batch_size, stretch_at
from scrapy_dist.worker.private.engine import abandon_opening, around_close
from scrapy_dist.worker.private.invocation import fail_command, hide_traceback
from scrapy_dist.worker.waiting import later

logger = logging.getLogger(__name__)

LINGER = 0.025  # How long changes that nobody waits for may gather.
# Close reasons, by `Reply.stale`.
FATAL = {"lost": "redis_state_lost", "broken": "exchange_failed"}
TICK = 0.1
_LEAVE_TIMEOUT = 5


class Part:
    """One concern of a worker. Each method runs in the event loop."""

    def fill(self, batch: Batch) -> None:
        """A batch is about to go. What is committed now can still go with it."""

    def apply(self, batch: Batch, reply: Reply) -> None:
        """The batch has been applied."""

    def reset(self, why: str) -> None:
        """Redis no longer counts anything as this worker's. `why` is `Reply.stale`."""

    def tick(self, now: float) -> None:
        """About ten times a second."""

    def closing(self, reason: str) -> None:
        """The spider has begun to close."""

    def left(self) -> None:
        """Nothing more will be exchanged."""


@contextmanager
def refusals_logged(opening: Crawler | None = None) -> Iterator[None]:
    """Around start-up: a refusal is one line in the log and a non-zero exit.

    `opening` is the crawler, if its engine is opening the spider.
    """
    try:
        yield
    except DistError as error:
        logger.critical("%s", error)
        hide_traceback(error)
        fail_command()
        if opening:
            abandon_opening(opening)
        raise


class Member:
    def __init__(self, crawler: Crawler) -> None:
        assert crawler.spider
        self.crawler = crawler
        self.config = read_config(crawler.settings, crawler.spider.name, crawler.spider)
        self.store = Store(store_client(crawler.settings), self.config.keys, self.config.replicas)
        self.outbox = Outbox(batch_size(self.config.seen, self.config.seen_ttl))
        self.parts: list[Part] = []
        self.id = _new_id()  # A new one each time that the worker has lost its leases.
        self.name = f"{socket.gethostname()}-{os.getpid()}-{self.id[:4].decode()}"
        self.active = False
        self.close_reason: str | None = None
        self.latest = Reply(now=0)
        self.latency = 0.0  # From sending a batch to acting on its reply, smoothed.
        self._passive = False
        self._run = 0
        self._seq = 0
        self._replaces: bytes | None = None
        self._flight: tuple[Batch, list[Commit], float] | None = None
        self._due: float | None = None
        self._timer: CallLaterResult | None = None

    def join(self, **terms: Any) -> Admission:
        config = self.config
        application = Application(
            worker=self.id,
            timeout=config.worker_timeout,
            name=self.name,
            bot=self.crawler.settings["BOT_NAME"],
            named_job=config.keys.job is not None,
            persist=config.persist,
            flush=config.flush_on_start,
            partitions=config.partitions,
            seen=config.seen,
            seen_ttl=config.seen_ttl,
            **terms,
        )
        admission = joining.join(self.crawler, config, self.store, application)
        if admission.is_in:
            self.active, self._run, self._passive = True, admission.run, application.passive
            self.link = Link(self.store, self._new_batch(), self._receive, self.poke)
            self._ticker = later(TICK, self._tick)
        around_close(self.crawler, self._begin_closing, self.leave)
        return admission

    def commit(self, commit: Commit, within: float = LINGER) -> None:
        self.outbox.add(commit)
        self.poke(0 if self.outbox.has_batch else within)

    def send(self, *ops: Op, within: float = LINGER) -> None:
        self.commit(Commit(ops), within)

    def poke(self, within: float = 0) -> None:
        """Have an exchange start within this many seconds, or when the one under way is over."""
        due = time.monotonic() + within
        if self.active and (self._due is None or due < self._due):
            self._due = due
            if not self._flight:
                self._set_timer(within)

    @property
    def in_sync(self) -> bool:
        """Whether Redis has heard all that this worker has to say."""
        return not self.outbox.size and not (self._flight and self._flight[1])

    def leave(self) -> None:
        """Send what is left, hand back what is held. This waits: the crawl is over for us."""
        joining.note_crawl_closed()
        with self._guard():
            self._exchange_until_left()

    def _exchange_until_left(self) -> None:
        try:
            while self.active:
                if not self._flight:
                    self._send(leaving=True)
                self.link.use_thread()
                self._take_reply(self.link.replies.get(timeout=_LEAVE_TIMEOUT))
        except Empty:
            logger.warning(
                "Leaving without a word to Redis. What this worker holds will be done again"
                " by others, or when the crawl resumes."
            )
            self._stop()

    def _new_batch(self) -> Batch:
        return Batch(self._run, self.id, self._seq, self.config.worker_timeout)

    def _set_timer(self, delay: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = later(delay, self._send_guarded)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """A worker that has lost track must not go on renewing its leases."""
        try:
            yield
        except Exception:
            logger.exception("An exchange with Redis cannot be completed")
            self._start_over(Reply(now=0, stale="broken"), [])

    def _send_guarded(self) -> None:
        with self._guard():
            self._send()

    def _send(self, leaving: bool = False) -> None:
        if self._flight or not self.active:
            return
        self._seq += 1
        batch = self._new_batch()
        commits: list[Commit] = []
        self._flight = (batch, commits, time.monotonic())
        if self._replaces:
            # Nothing else goes with this, so it does no harm if it is applied twice.
            batch.rejoin = {"replaces": self._replaces, "name": self.name, "passive": self._passive}
            batch.busy = True
        else:
            batch.stretch = stretch_at(self.link.clock.round_trip)
            for part in self.parts:
                part.fill(batch)
            commits += self.outbox.take(batch.stretch)
            batch.ops = [op for commit in commits for op in commit.ops]
            batch.busy |= bool(self.outbox.size)
            if leaving and not self.outbox.size and batch.may_leave:
                batch.leave = "empty" if self.config.keep_alive or self._passive else "stop"
            self._due = None
        self.link.send(batch)

    def _receive(self) -> None:
        with self._guard(), suppress(Empty):  # `leave` may have taken it.
            self._take_reply(self.link.replies.get_nowait())
        if self.active and not self._flight and self._due is not None:
            wait = self._due - time.monotonic()
            self._send_guarded() if wait <= 0 else self._set_timer(wait)

    def _take_reply(self, reply: Reply) -> None:
        assert self._flight
        batch, commits, sent = self._flight
        repeated_leave = batch.leave and reply.stale != "expelled"
        if reply.stale and not repeated_leave:
            self._start_over(reply, [] if reply.applied else commits)
        elif batch.leave:
            self.latest = reply
            self._stop()
        else:
            # An outage says nothing of the distance.
            took = min(time.monotonic() - sent, 0.5)
            self.latency += (took - self.latency) * (0.1 if self.latency else 1)
            self.latest, self._replaces = reply, None
            callbacks = (callback for commit in commits for callback in commit.on_verdicts)
            for number, callback in enumerate(callbacks, 1):
                callback(reply.verdicts.get(number, 0))
            for part in self.parts:
                part.apply(batch, reply)
        if self.outbox.has_batch or reply.more or reply.stale or batch.rejoin:
            self.poke()
        elif self.outbox.size:
            self.poke(LINGER)
        self._flight = None

    def _start_over(self, reply: Reply, unsent: list[Commit]) -> None:
        if reply.stale == "lost":
            logger.critical(
                "This run is gone from Redis at %s: the server has lost its data, or the crawl"
                " was reset. The crawl is NOT complete.",
                address(self.store.client),
            )
        if reply.stale in FATAL:
            fail_command()
            self._stop()
        else:
            logger.warning(
                "Redis has gone back to an earlier state. What it lost is done again."
                if reply.stale == "rewound"
                else "This worker was silent for longer than DIST_WORKER_TIMEOUT, and its"
                " requests went to others. It rejoins."
            )
        self._replaces, self.id, self._seq = self.id, _new_id(), 0
        self.latest = Reply(now=0)
        self.outbox.drop_leased(unsent)
        for part in self.parts:
            part.reset(reply.stale)

    def _tick(self) -> None:
        self._ticker = later(TICK, self._tick)
        now = time.monotonic()
        self.link.tick(now)
        for part in self.parts:
            part.tick(now)

    def _begin_closing(self, reason: str) -> None:
        self.close_reason = reason
        for part in self.parts:
            part.closing(reason)
        self.poke()

    def _stop(self) -> None:
        self.active = False
        self.link.stop()
        for timer in (self._timer, self._ticker):
            if timer:
                timer.cancel()
        for part in self.parts:
            part.left()


def member_of(crawler: Crawler) -> Member | None:
    """The crawler's member, once a component has made one."""
    member: Member | None = getattr(crawler, "dist_member", None)
    return member


def new_member(crawler: Crawler) -> Member:
    member = crawler.dist_member = Member(crawler)  # type: ignore[attr-defined]
    return member


def any_member(crawler: Crawler) -> Member:
    """For components that also work under another scheduler, where no queue is shared."""
    if member := member_of(crawler):
        return member
    with refusals_logged(crawler):
        member = new_member(crawler)
        member.join(passive=True)
    return member


def _new_id() -> bytes:
    return os.urandom(6).hex().encode()
