"""Asks Redis for as much work as this worker can use, and lets it go as host limits allow."""

import math
import time
from collections.abc import Callable

from scrapy_dist.store.entry import Claim
from scrapy_dist.store.messages import Batch, Grant, HostReport, Reply
from scrapy_dist.worker.jobs import Ledger, Ticket
from scrapy_dist.worker.lanes import Lane
from scrapy_dist.worker.member import LINGER, Member, Part
from scrapy_dist.worker.pace import Pace
from scrapy_dist.worker.private.engine import Engine
from scrapy_dist.worker.suspects import Suspects
from scrapy_dist.worker.waiting import later

_MAX_SLOTS = 1000
_MAX_CLAIM = 300
_MAX_DEPTH = 32
_MAX_BURST = 32
_STALE_STOCK = 2  # Seconds after which unused stock goes back for others.
_LONG_REST = 1
_QUICK = 0.03
_RARE = 0.25  # Downloads this long end seldom enough to be worth an exchange each.
_LOOK_AGAIN = 0.25
_WAVE = 0.015
_WAVE_SIZE = 2  # With more responses than this in callbacks, their links are worth waiting for.


class Dispatcher(Part):
    def __init__(
        self,
        member: Member,
        engine: Engine,
        ledger: Ledger,
        unpack: Callable[[Claim], Ticket | None],
    ) -> None:
        self._member = member
        self._engine = engine
        self._ledger = ledger
        self._unpack = unpack
        self.slots = min(member.crawler.settings.getint("CONCURRENT_REQUESTS") or 1000, _MAX_SLOTS)
        self.gate: Callable[[], bool] = lambda: True
        self._lanes: dict[bytes, Lane] = {}
        self._stocked: dict[Lane, None] = {}
        self._changed: set[Lane] = set()
        self._active = 0
        self._stock = 0
        self._held_back = 0  # Stock of slow hosts that has to wait, as of the last exchange.
        self._running = 0  # Let go, and not done.
        self._pace = Pace(self.slots)
        self._burst = 0  # Requests in a row that needed no download.
        self._limits_version = 0
        self._wake_at = math.inf
        self._suspects = Suspects()

    @property
    def depth(self) -> float:
        """Spare requests per permit: enough to last for a few exchanges."""
        if not self._pace.usual or self.slots == 1:  # With one slot, order is what users want.
            return 0
        return min(2 * self._latency_in_permits + LINGER / self._pace.usual, _MAX_DEPTH)

    @property
    def _latency_in_permits(self) -> float:
        """The requests that one permit gets through during an exchange, with a margin."""
        return 1.5 * self._member.latency / self._pace.usual if self._pace.usual else 0

    @property
    def capacity(self) -> int:
        return self.slots + int(self.slots * self.depth + 0.5)

    @property
    def accepts_work(self) -> bool:
        return (
            self._member.close_reason is None
            and not self._member.latest.paused
            and not self._member.outbox.full
            and not self._suspects.current
            and self._engine.takes_requests
            and self.gate()
        )

    def is_hungry(self) -> bool:
        """Whether what it has may run out before a lingering exchange returns."""
        return self._stock - self._held_back <= self._active * self._latency_in_permits

    def patience(self) -> float:
        """How long a change that brings work may wait for the next exchange."""
        if not self.is_hungry():
            return LINGER
        # Responses come in waves. Redis spends more on an exchange than on ten requests in it.
        return _WAVE if self._running - self._active > _WAVE_SIZE else 0

    def add(self, host: bytes, ticket: Ticket) -> None:
        if self._member.close_reason is not None or self._ledger.is_void(ticket.job):
            self._give_up(ticket)
            return
        lane = self._lane(host)
        if not lane.stock:
            lane.moved_at = time.monotonic()
        lane.add(ticket)
        self._stocked[lane] = None
        self._stock += 1
        if ticket.suspect:
            self._suspects.add(ticket.job)
        if not ticket.stored:
            self._engine.wake()
            self.touch(lane, 0 if lane.starved else LINGER)

    def take(self) -> Ticket | None:
        """The best request that may start now: by priority, then on the least busy host."""
        if self._member.latest.paused:
            return None
        now, soonest = time.monotonic(), math.inf
        best: tuple[int, int, Lane, Ticket] | None = None
        for lane in self._stocked:
            if not lane.has_permit:
                continue
            if self._is_held_back(lane):
                soonest = min(soonest, now + _LOOK_AGAIN)
                continue
            if lane.next_at > now:
                soonest = min(soonest, lane.next_at)
                continue
            ticket = self._suspects.next_in(lane)
            if ticket and (not best or (-ticket.request.priority, lane.active) < best[:2]):
                best = (-ticket.request.priority, lane.active, lane, ticket)
        if best is None:
            if soonest < self._wake_at:
                self._wake_at = soonest
                later(soonest - now, self.wake)
            return None
        lane, ticket = best[2:]
        self._unstock(lane, ticket)
        lane.active += 1
        lane.starting, lane.moved_at = bool(lane.delay), now
        ticket.lane, ticket.taken_at = lane, now
        ticket.slow = self._pace.is_slow(lane.host)
        self._pace.started(slow=ticket.slow)
        self._active += 1
        self._running += 1
        return ticket

    def free_permit(self, ticket: Ticket) -> None:
        lane, ticket.lane = ticket.lane, None
        if lane is None or self._lanes.get(lane.host) is not lane:
            return
        took = (time.monotonic() - ticket.taken_at) * min(1, lane.permits / lane.active)
        lane.slot_enforces = ticket.slot_limit if took < _QUICK else 0
        lane.active -= 1
        self._active -= 1
        self._pace.ended(lane.host, took, slow=ticket.slow)
        self._burst = 0 if ticket.transferred else min(self._burst + 1, _MAX_BURST)
        if not ticket.transferred:
            lane.starting = False
        latest = self._member.latest
        # A spare permit goes back before the callback, which may block for long.
        spare = not lane.stock and (latest.others_wait or took > _RARE)
        self.touch(lane, 0 if spare else self.patience() if latest.queued else LINGER)

    def done(self, ticket: Ticket) -> None:
        self._running -= 1
        self._ledger.release(ticket.job)
        self._announce_suspect()

    def touch(self, lane: Lane, within: float) -> None:
        """The lane has changed in a way that Redis should hear of."""
        if self._lanes.get(lane.host) is lane:
            self._changed.add(lane)
            self._member.poke(within)

    def fill(self, batch: Batch) -> None:
        now, latency = time.monotonic(), self._member.latency
        for lane in self._changed:
            batch.hosts.append(self._report(lane, now))
        self._changed = set()
        self._held_back = sum(len(lane.stock) for lane in self._stocked if self._is_held_back(lane))
        if self.accepts_work:
            # A pile of local requests on one host must not keep other hosts' work away.
            reach = 1 + self.depth
            waiting = sum(min(len(lane.stock), lane.permits * reach) for lane in self._stocked)
            waiting -= min(self._held_back, waiting, self.capacity)
            batch.want = min(max(0, self.capacity - self._active - int(waiting)), _MAX_CLAIM)
        batch.slots, batch.depth, batch.burst = self.slots, self.depth, self._burst
        batch.lead = min(2 * latency + 0.03, 0.5)
        batch.turn_length = 10 * latency
        batch.solo = self._suspects.to_announce(self._running)

    def _report(self, lane: Lane, now: float) -> HostReport:
        resting = lane.next_at > now + _LONG_REST
        if resting:
            self._return_stock(lane)
        lane.trim(resting=resting)
        clock = self._member.link.clock
        report = HostReport(
            host=lane.host,
            permits=lane.permits,
            active=lane.active,
            queued=len(lane.stock),
            keeps_turn=lane.turn,
            next_at=clock.to_redis(lane.next_at) if lane.next_at_is_news else 0,
            delay=lane.delay if lane.delay_is_news else -1,
        )
        lane.next_at_is_news = lane.delay_is_news = False
        if not lane.permits and not lane.stock:
            del self._lanes[lane.host]
        return report

    def apply(self, batch: Batch, reply: Reply) -> None:
        for grant in reply.grants:
            self._take_grant(grant)
        self._suspects.announced = batch.solo
        if reply.limits_version != self._limits_version:
            self._limits_version = reply.limits_version
            for lane in self._lanes.values():
                self.touch(lane, 0)
        if reply.retry_at:
            self._member.poke(
                max(self._member.link.clock.to_local(reply.retry_at) - time.monotonic(), 0.001)
            )
        if batch.want == _MAX_CLAIM and not reply.hungry:
            self._member.poke()
        self._announce_suspect()
        if self._stocked:
            self._engine.wake()

    def _take_grant(self, grant: Grant) -> None:
        if not grant.permits and not grant.claims and grant.host not in self._lanes:
            return
        lane = self._lane(grant.host)
        lane.permits += grant.permits
        lane.allowed, lane.turn = grant.allowed, grant.turn
        lane.follow_limit(grant)
        if grant.next_at:
            lane.next_at = max(lane.next_at, self._member.link.clock.to_local(grant.next_at))
        if not lane.delay_is_news:
            lane.delay = grant.delay
        for claim in grant.claims:
            if ticket := self._unpack(claim):
                self.add(lane.host, ticket)
        rest = lane.next_at - time.monotonic()
        if lane.stock and (not lane.allowed or self._member.latest.paused):
            self.touch(lane, 0 if self._return_stock(lane) else _LOOK_AGAIN)
        elif lane.starved:
            self.touch(lane, max(0.02, min(rest - 0.03, _LONG_REST)))
        elif (lane.turn and not lane.stock and not lane.starting) or (
            lane.stock and rest > _LONG_REST
        ):
            self.touch(lane, 0)
        elif lane.permits > lane.permits_needed(len(lane.stock)):
            self.touch(lane, 0 if self._member.latest.others_wait else LINGER)

    def tick(self, now: float) -> None:
        if self._member.link.trouble:
            return
        for lane in [lane for lane in self._stocked if now - lane.moved_at > _STALE_STOCK]:
            lane.moved_at = now
            if self._return_stock(lane):
                self._pace.stalled(_STALE_STOCK)
                self.touch(lane, 0)
        # The engine was paused or full, and nothing else tells when that is over.
        latest = self._member.latest
        if latest.queued and not latest.hungry and self.is_hungry() and self.accepts_work:
            self._member.poke()

    def closing(self, reason: str) -> None:
        for lane in list(self._stocked):
            for ticket in reversed(lane.stock[:]):
                self._unstock(lane, ticket)
                self._give_up(ticket)
            self.touch(lane, 0)

    def reset(self, why: str) -> None:
        self._lanes, self._stocked, self._changed, self._suspects = {}, {}, set(), Suspects()
        self._active = self._stock = 0
        self._pace = Pace(self.slots)

    def _is_held_back(self, lane: Lane) -> bool:
        return self._pace.is_slow(lane.host) and not self._pace.room_for_slow

    def _lane(self, host: bytes) -> Lane:
        return self._lanes.get(host) or self._lanes.setdefault(host, Lane(host))

    def _unstock(self, lane: Lane, ticket: Ticket) -> None:
        lane.stock.remove(ticket)
        self._stock -= 1
        if not lane.stock:
            del self._stocked[lane]

    def _return_stock(self, lane: Lane) -> bool:
        solo = self._suspects.current
        stored = [ticket for ticket in lane.stock if ticket.stored and ticket.job is not solo]
        for ticket in stored:
            self._unstock(lane, ticket)
            self._give_up(ticket)
        return bool(stored)

    def _give_up(self, ticket: Ticket) -> None:
        ticket.job.interrupted = True
        self._ledger.release(ticket.job)

    def _announce_suspect(self) -> None:
        if self._suspects.to_announce(self._running) != self._suspects.announced:
            self._member.poke()

    def wake(self) -> None:
        self._wake_at = math.inf
        self._engine.wake()
