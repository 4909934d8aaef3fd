"""The CLOSESPIDER_* settings, counted over the fleet."""

import time
from collections import Counter

from scrapy import signals

from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.worker.member import Member, Part
from scrapy_dist.worker.private.components import take_over_close_limits
from scrapy_dist.worker.private.engine import Engine

_COUNTS = ("errorcount", "itemcount", "pagecount", "pagecount_no_item")


class CloseLimits(Part):
    def __init__(self, member: Member, engine: Engine) -> None:
        self._member = member
        self._engine = engine
        self._limits = take_over_close_limits(member.crawler)
        self._unsent: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()  # The fleet's, and ours since.
        self._opened = self._item_at = time.monotonic()
        self._fleet_items = 0
        self._has_new_item = False
        self._was_paused = False
        if self._limits:
            member.crawler.signals.connect(self._error, signals.spider_error)
            member.crawler.signals.connect(self._page, signals.response_received)
            member.crawler.signals.connect(self._item, signals.item_scraped)

    def _error(self) -> None:
        self._count("errorcount")

    def _page(self) -> None:
        self._count("pagecount")
        self._count("pagecount_no_item")

    def note_item(self) -> None:
        """There is an item, which may yet be counted by another process."""
        if self._limits:
            self._item_at, self._has_new_item = time.monotonic(), True
            self._unsent["pagecount_no_item"] = self._counts["pagecount_no_item"] = 0

    def _item(self) -> None:
        self.note_item()
        self._count("itemcount")

    def _count(self, name: str) -> None:
        self._unsent[name] += 1
        self._counts[name] += 1
        self._check(name)

    def fill(self, batch: Batch) -> None:
        for name, count in self._unsent.items():
            reset = name == "pagecount_no_item" and self._has_new_item
            self._member.send(("tally", name, count, reset))
        self._unsent, self._has_new_item = Counter(), False

    def apply(self, batch: Batch, reply: Reply) -> None:
        if not self._limits:
            return
        self._opened = time.monotonic() - reply.age
        if (items := reply.tallies.get("itemcount", 0)) != self._fleet_items or self._was_paused:
            self._fleet_items, self._item_at = items, time.monotonic()
        self._was_paused = reply.paused
        for name in _COUNTS:
            outdated = name == "pagecount_no_item" and self._has_new_item
            self._counts[name] = self._unsent[name] + (
                0 if outdated else reply.tallies.get(name, 0)
            )
            self._check(name)
        # Only on a fresh reply: another worker may have scraped an item since the last one.
        if self._overdue("timeout_no_item", self._item_at):
            self._close("timeout_no_item")

    def tick(self, now: float) -> None:
        if self._overdue("timeout", self._opened):
            self._close("timeout")
        if self._overdue("timeout_no_item", self._item_at):
            self._member.poke()

    def _overdue(self, name: str, since: float) -> bool:
        if self._member.latest.paused:
            return False
        return name in self._limits and time.monotonic() - since >= self._limits[name]

    def _check(self, name: str) -> None:
        if name in self._limits and self._counts[name] >= self._limits[name]:
            self._close(name)

    def _close(self, name: str) -> None:
        if self._engine.is_running and self._member.close_reason is None:
            self._limits = {}
            self._engine.close(f"closespider_{name}", error=name == "errorcount")
