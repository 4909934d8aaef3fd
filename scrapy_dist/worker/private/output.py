"""A callback's output on its way to the scheduler."""

import logging
from collections.abc import AsyncIterator, Callable
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.asyncio import call_later

from scrapy_dist.worker.waiting import sleep

logger = logging.getLogger(__name__)


def sift_callback_output(
    crawler: Crawler, sieve: Callable[[Response], Callable[[Any], bool]]
) -> None:
    """Keeps from the spider middlewares what `sieve(response)` says to drop."""
    scraper: Any = crawler.engine.scraper
    call_spider = scraper.call_spider_async

    async def call_spider_async(result: Any, request: Request) -> Any:
        output = await call_spider(result, request)
        if not isinstance(result, Response):
            return output
        drops = sieve(result)
        if isinstance(output, AsyncIterator):
            return (each async for each in output if not drops(each))
        return (each for each in output if not drops(each))

    scraper.call_spider_async = call_spider_async


def schedule_requests_together(crawler: Crawler) -> None:
    """Scrapy starts a task for each request that a callback yields, only to call `engine.crawl`.

    This makes the same calls at the same point, when the callback next waits or ends, without the
    tasks.
    """
    engine: Any = crawler.engine
    handle_output = engine.scraper.handle_spider_output_async

    def schedule(requests: list[Request]) -> None:
        for request in requests:
            try:
                engine.crawl(request)
            except Exception:
                logger.exception("Error scheduling %s", request)
        requests.clear()

    async def items_of(outputs: Any) -> AsyncIterator[Any]:
        requests: list[Request] = []
        timer = None
        try:
            async for output in outputs:
                if not isinstance(output, Request):
                    yield output
                    continue
                if not requests:
                    timer = call_later(0, schedule, requests)
                requests.append(output)
                if len(requests) >= engine.scraper.concurrent_items:
                    await sleep(0)
        finally:
            if timer:
                timer.cancel()
            schedule(requests)

    def handle_spider_output_async(result: Any, request: Request, response: Any) -> Any:
        outputs = items_of(result) if isinstance(result, AsyncIterator) else result
        return handle_output(outputs, request, response)

    engine.scraper.handle_spider_output_async = handle_spider_output_async
