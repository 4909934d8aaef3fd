import logging
import pprint
from typing import Any

from redis.exceptions import RedisError
from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.statscollectors import MemoryStatsCollector

from scrapy_dist.store.totals import Rule, read_totals
from scrapy_dist.worker.member import Member, any_member
from scrapy_dist.worker.private.invocation import is_inspection
from scrapy_dist.worker.stats_feed import StatsFeed

logger = logging.getLogger(__name__)


class RedisStatsCollector(MemoryStatsCollector):
    """Holds this worker's stats in memory, and adds them to the fleet's totals in Redis."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        # Scrapy wraps these to warn of an old argument, which triples their cost.
        for name in ("inc_value", "max_value", "min_value"):
            vars(self).pop(name, None)
        self._rules: dict[str, Rule] = {}
        self._member: Member | None = None

    def inc_value(self, key: str, count: Any = 1, start: Any = 0, spider: Any = None) -> None:
        self._rules[key] = "sum"
        stats = self._stats
        stats[key] = stats.get(key, start) + count

    def max_value(self, key: str, value: Any, spider: Any = None) -> None:
        self._rules[key] = "max"
        self._stats[key] = max(self._stats.get(key, value), value)

    def min_value(self, key: str, value: Any, spider: Any = None) -> None:
        self._rules[key] = "min"
        self._stats[key] = min(self._stats.get(key, value), value)

    def open_spider(self, spider: Spider | None = None) -> None:
        if not is_inspection():
            self._member = any_member(self._crawler)
            self._feed = StatsFeed(self._member, self.get_stats, self._rules)
            self._member.parts.append(self._feed)

    def close_spider(self, spider: Spider | None = None, reason: str | None = None) -> None:
        member = self._member
        totals = None
        if member and member.active:
            self._feed.send_changes()
            member.leave()
            totals = self._read_totals(member) if self._dump else None
        super().close_spider(reason=reason)
        if totals:
            logger.info("Totals of all workers so far:\n%s", pprint.pformat(totals))

    def _read_totals(self, member: Member) -> dict[str, Any] | None:
        try:
            return None if member.link.trouble else read_totals(member.store)
        except RedisError:
            return None
