"""The scraper, where one process's items are finished by another."""

from collections.abc import Awaitable, Callable
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler


class _Diverting:
    """Stands in for an object, but for the attributes given."""

    def __init__(self, original: Any, **attributes: Any) -> None:
        self._original = original
        vars(self).update(attributes)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def divert_items(crawler: Crawler, take: Callable[[Any, Any], Awaitable[None]]) -> None:
    """What leaves the pipelines goes to `take(item, response)`, and does not count as scraped."""
    scraper: Any = crawler.engine.scraper

    def send(signal: object, **arguments: Any) -> Awaitable[Any]:
        if signal is signals.item_scraped:
            return take(arguments["item"], arguments["response"])
        return crawler.signals.send_catch_log_async(signal, **arguments)

    scraper.signals = _Diverting(scraper.signals, send_catch_log_async=send)
    scraper.logformatter = _Diverting(scraper.logformatter, scraped=lambda *_: None)


def around_pipelines_closing(
    crawler: Crawler, before: Callable[[], Awaitable[None]], after: Callable[[], None]
) -> None:
    """The pipelines and feeds still take items until `before` returns."""
    scraper: Any = crawler.engine.scraper
    close = scraper.close_spider_async

    async def close_spider_async() -> None:
        await before()
        try:
            await close()
        finally:
            after()

    scraper.close_spider_async = close_spider_async
