"""The engine: following a request to its end, start(), idleness and closing."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import ContextVar
from typing import Any, Protocol, cast

import scrapy
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.spiders import CrawlSpider
from scrapy.utils.asyncio import is_asyncio_available
from scrapy.utils.defer import deferred_from_coro
from twisted.python.failure import Failure

from scrapy_dist.errors import DistError
from scrapy_dist.worker.waiting import sleep

_NEEDED = (
    "_download",
    "_handle_downloader_output",
    "_process_start_next",
    "_slot",
    "_spider_idle",
    "_start",
    "downloader._download",
    "downloader._get_slot",
    "downloader.slots",
    "scraper._process_spidermw_output",
    "scraper.call_spider_async",
    "scraper.handle_spider_output_async",
    "scraper.spidermw._process_chain",
)


class Follower(Protocol):
    """Is told what becomes of scheduled requests. A ticket is whatever it tracks one by."""

    current: ContextVar[Any]  # Holds the job of the ticket whose code is running.

    def ticket_of(self, request_or_result: object) -> Any: ...
    def downloaded(self, ticket: Any, result: Any) -> None: ...
    def errback_starts(self, ticket: Any) -> None: ...
    def unhandled(self, ticket: Any, failure: Failure) -> None: ...
    def done(self, ticket: Any) -> None: ...


class Engine:
    def __init__(self, crawler: Crawler) -> None:
        self._engine: Any = crawler.engine
        for path in _NEEDED:
            owner = self._engine
            for name in path.split("."):
                if not hasattr(owner, name):
                    raise DistError(
                        f"scrapy-dist needs engine.{path}, which Scrapy {scrapy.__version__} or"
                        " a custom DOWNLOADER lacks. Upgrade scrapy-dist, or use Scrapy 2.14"
                        " to 2.20."
                    )
                owner = getattr(owner, name)

    def wake(self) -> None:
        """Make it ask the scheduler now, and not at its next look in up to 5 seconds."""
        if (slot := self._engine._slot) and not slot.closing and self._engine.running:
            slot.nextcall.schedule()

    @property
    def is_running(self) -> bool:
        return bool(self._engine.running)

    @property
    def takes_requests(self) -> bool:
        return bool(self._engine.running and not self._engine.paused)

    @property
    def drops_downloads(self) -> bool:
        return getattr(self._engine, "_stop_mode", None) == "fast"

    @property
    def start_failed(self) -> bool:
        return bool(getattr(self._engine, "_start_error", False))

    def close(self, reason: str, *, error: bool = False) -> None:
        takes_error = "error" in inspect.signature(type(self._engine).close_spider_async).parameters
        options = {"error": error} if takes_error else {}

        async def close() -> None:
            # Without asyncio, it would run to its end inside whatever exchange asked for it.
            if not is_asyncio_available():
                await sleep(0)
            if self._engine.spider is not None:
                await self._engine.close_spider_async(reason=reason, **options)

        deferred_from_coro(close())

    def on_idle(self, handler: Callable[[], None]) -> None:
        """Replaces sending `spider_idle` and closing."""
        self._engine._spider_idle = handler

    def wrap_start(self, wrap: Callable[[AsyncIterator[Any]], AsyncIterator[Any]]) -> None:
        self._engine._start = wrap(self._engine._start)

    async def new_start(self) -> AsyncIterator[Any]:
        start: AsyncIterator[Any] = await self._engine.scraper.spidermw.process_start()
        return start

    async def consume_start(self, start: AsyncIterator[Any]) -> None:
        """For a second pass, when the engine's own loop has ended."""
        self._engine._start = start
        while self._engine._start and self._engine.running:
            await self._engine._process_start_next()

    async def through_start_middlewares(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        chain = self._engine.scraper.spidermw._process_chain("process_start", start)
        return cast("AsyncIterator[Any]", await chain)

    def follow(self, follower: Follower) -> None:
        """Scrapy has no signal for the end of a request, nor for a failure that nobody handled."""
        engine, scraper, current = self._engine, self._engine.scraper, follower.current
        download, handle_output = engine._download, engine._handle_downloader_output
        call_spider, process_output = scraper.call_spider_async, scraper._process_spidermw_output

        # Tasks and Deferred coroutines copy the context in which they start.
        def within(ticket: Any, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            token = current.set(ticket.job if ticket else current.get())
            try:
                return function(*args, **kwargs)
            finally:
                current.reset(token)

        def _download(request: Request, **options: Any) -> Any:
            return within(follower.ticket_of(request), download, request, **options)

        def _handle_downloader_output(result: Any, request: Request) -> Any:
            ticket = follower.ticket_of(request)
            follower.downloaded(ticket, result)
            return within(ticket, handle_output, result, request).addBoth(done, ticket)

        def done(outcome: Any, ticket: Any) -> Any:
            follower.done(ticket)
            return outcome

        def call_spider_async(result: Any, request: Request) -> Any:
            if isinstance(result, Failure):
                return call_errback(result, request)
            return call_spider(result, request)

        async def call_errback(failure: Failure, request: Request) -> Any:
            ticket = follower.ticket_of(request)
            follower.errback_starts(ticket)
            try:
                output = await call_spider(failure, request)
            except Exception as error:
                if error is failure.value:
                    follower.unhandled(ticket, failure)
                raise
            if _is_rule_without_errback(engine.spider, request):
                follower.unhandled(ticket, failure)
            return output

        def _process_spidermw_output(output: Any, response: Any) -> Any:
            return within(follower.ticket_of(response), process_output, output, response)

        engine._download = _download
        engine._handle_downloader_output = _handle_downloader_output
        scraper.call_spider_async = call_spider_async
        if not is_asyncio_available():  # Twisted's cooperator drops the context.
            scraper._process_spidermw_output = _process_spidermw_output


def around_close(
    crawler: Crawler, before: Callable[[str], None], after: Callable[[], None]
) -> None:
    """No signal comes when closing begins, or after the last `spider_closed` handler."""
    engine: Any = crawler.engine
    close: Callable[..., Awaitable[None]] = engine.close_spider_async
    begun = False

    async def close_spider_async(*, reason: str = "cancelled", **options: Any) -> None:
        nonlocal begun
        if not begun:
            begun = True
            before(reason)
        try:
            await close(reason=reason, **options)
        finally:
            if engine.spider is None:
                after()

    engine.close_spider_async = close_spider_async


def abandon_opening(crawler: Crawler) -> None:
    """Older versions of Scrapy would try to close a spider whose scheduler was never built."""
    engine: Any = crawler.engine
    if engine._slot is None:
        engine.spider = None


def _is_rule_without_errback(spider: Any, request: Request) -> bool:
    """CrawlSpider gives every request an errback, which may lead nowhere."""
    return (
        getattr(request.errback, "__func__", None) is CrawlSpider._errback
        and not spider._rules[request.meta["rule"]].errback
    )
