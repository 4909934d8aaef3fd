"""Keeps acknowledged items from dying in a feed's buffers.

A line-based local feed is flushed before each acknowledgement. Any other feed is safe only once
it is stored, so until then the requests whose items it holds stay parked in Redis.
"""

from collections import deque
from contextlib import suppress
from typing import Any

from scrapy import signals
from scrapy.extensions.feedexport import FeedExporter, FeedSlot

from scrapy_dist.store.messages import Batch, Op
from scrapy_dist.worker.feed_targets import is_durable
from scrapy_dist.worker.member import Member, Part
from scrapy_dist.worker.outbox import Commit
from scrapy_dist.worker.private.components import Exporter


class Feeds(Part):
    def __init__(self, member: Member) -> None:
        self._member = member
        self._durable: list[FeedSlot] = []
        self._unstored: dict[FeedSlot, int] = {}  # With the first number parked in its time.
        self._next_number = 0
        self._saved = 0
        self._confirmed = 0
        self._reserved: deque[tuple[int, list[bytes]]] = deque()
        if extension := member.crawler.get_extension(FeedExporter):
            Exporter(extension).on_new_slot(self._opened)
            member.crawler.signals.connect(self._closed, signals.feed_slot_closed)

    @property
    def volatile(self) -> bool:
        return bool(self._unstored)

    def has_saved(self, park: Op) -> bool:
        """Whether the items that were exported before this call of `park` are stored."""
        return bool(park[2] < self._saved)

    def park(self, lease: int, reserved: list[bytes]) -> Op:
        number = self._next_number
        self._next_number += 1
        if reserved:
            self._reserved.append((number, reserved))
        return ("park", lease, number)

    def _opened(self, slot: FeedSlot) -> None:
        if is_durable(slot.storage, slot.feed_options):
            self._durable.append(slot)
        else:
            self._unstored[slot] = self._next_number

    def _closed(self, slot: FeedSlot) -> None:
        if slot in self._durable:
            self._durable.remove(slot)
        # The signal does not say whether storing worked.
        stats: Any = self._member.crawler.stats
        if not stats.get_value(f"feedexport/failed_count/{type(slot.storage).__name__}"):
            self._unstored.pop(slot, None)
        waiting = (first for each, first in self._unstored.items() if each.itemcount)
        self._saved = min(waiting, default=self._next_number)
        self._member.poke()

    def flush(self) -> None:
        for slot in self._durable:
            if slot.file:
                with suppress(ValueError):  # It has just been closed.
                    slot.file.flush()

    def fill(self, batch: Batch) -> None:
        self.flush()
        while self._reserved and self._reserved[0][0] < self._saved:
            for fingerprint in self._reserved.popleft()[1]:
                self._member.commit(Commit([("settle", fingerprint, True)], needs_lease=True))
        # Redis drops a bounded number at a time, and says if some are left.
        if self._saved > self._confirmed or self._member.latest.still_parked:
            self._confirmed = self._saved
            self._member.commit(Commit([("saved", self._saved)], needs_lease=True))
            batch.may_leave = False

    def reset(self, why: str) -> None:
        self._reserved.clear()
