"""Reports this worker's pages and items to the run's history, about once a second."""

import time

from scrapy_dist.store.history import INTERVAL, progress_op
from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.worker.member import Member, Part


class HistoryFeed(Part):
    def __init__(self, member: Member) -> None:
        self._member = member
        self._pages = self._items = self._backlog = 0  # As reported.
        self._reported_at = self._quiet_at = time.monotonic()
        self._was_working = False
        self._heard_at = 0.0

    def fill(self, batch: Batch) -> None:
        now = time.monotonic()
        due = now - self._reported_at >= INTERVAL or self._member.close_reason is not None
        pages, items = self._unreported()
        backlog = self._member.latest.queued if self._heard_at else self._backlog
        # A worker that wakes from a rest remembers the backlog of that time.
        backlog_is_news = backlog != self._backlog and now - self._heard_at < INTERVAL
        if due and (pages or items or backlog_is_news):
            seconds = max(now - self._quiet_at, INTERVAL)
            self._member.send(progress_op(pages, items, backlog, seconds))
            self._pages += pages
            self._items += items
            self._backlog, self._was_working = backlog, bool(pages or items)
            self._reported_at = self._quiet_at = now

    def apply(self, batch: Batch, reply: Reply) -> None:
        self._heard_at = time.monotonic()

    def reset(self, why: str) -> None:
        self._heard_at = 0.0

    def tick(self, now: float) -> None:
        """Reports ride on exchanges. Only the last ones of a stretch of work need their own."""
        working = any(self._unreported())
        if not working:
            self._quiet_at = now
        outdated = self._was_working and self._member.latest.queued != self._backlog
        if (working or outdated) and now - self._reported_at >= INTERVAL:
            self._member.poke()

    def _unreported(self) -> tuple[int, int]:
        count = self._member.crawler.stats.get_value
        pages, items = count("response_received_count", 0), count("item_scraped_count", 0)
        return max(pages - self._pages, 0), max(items - self._items, 0)
