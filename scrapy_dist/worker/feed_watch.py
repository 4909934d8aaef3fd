"""Scrapy only logs what goes wrong with a feed. We must know, or its items would be lost."""

from collections.abc import Callable
from typing import Any

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter
from scrapy.utils.defer import ensure_awaitable


class FeedWatch:
    def __init__(self, crawler: Crawler, on_error: Callable[[Exception, Any], None]) -> None:
        self.on_error = on_error
        self._crawler = crawler
        self._raised = False
        if exporter := crawler.get_extension(FeedExporter):
            self._export: Callable[..., Any] = exporter.item_scraped
            crawler.signals.disconnect(self._export, signals.item_scraped)
            crawler.signals.connect(self._item_scraped, signals.item_scraped)

    @property
    def failed(self) -> bool:
        """Whether a feed lacks an item, was skipped, or could not be stored."""
        bad = ("feedexport/failed_count/", "feedexport/conflicts/")
        return self._raised or any(str(n).startswith(bad) for n in self._crawler.stats.get_stats())

    async def _item_scraped(self, item: Any, spider: Spider, response: Any = None) -> None:
        try:
            await ensure_awaitable(self._export(item, spider))
        except Exception as error:
            self._raised = True
            self.on_error(error, response)
            raise
