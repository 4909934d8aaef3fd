"""The downloader: its slots, and the moments when a transfer really starts and ends."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

Slot = Any


class Downloader:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._downloader: Any = crawler.engine.downloader
        self.slot_key: Callable[[Request], object] = self._downloader.get_slot_key

    def slot(self, request: Request) -> Slot:
        return self._downloader._get_slot(request)[1]

    def enforced_limit(self, slot: Slot) -> int:
        """0 for older slots, which can start all that waits in them at once."""
        return slot.concurrency if hasattr(self._downloader, "_release_unstarted") else 0

    def open_slot(self, host: bytes) -> Slot | None:
        return self._downloader.slots.get(host.decode())

    def retime(self, slot: Slot) -> None:
        """The slot's delay has changed, and its timer is still set by the old one."""
        slot.close()
        slot.latercall = None
        self._downloader._process_queue(slot)

    def on_transfer(
        self,
        starts: Callable[[Request, Slot], None],
        ends: Callable[[Request, Slot, Response | None], None],
    ) -> None:
        download: Callable[..., Awaitable[Response]] = self._downloader._download

        async def _download(slot: Slot, request: Request) -> Response:
            starts(request, slot)
            response: Response | None = None
            try:
                response = await download(slot, request)
                return response
            finally:
                ends(request, slot, response)

        self._downloader._download = _download

    def crawl_delay(self, request: Request) -> float:
        """What robots.txt asks for. The middleware has read it by the time a transfer starts."""
        robots: Any = self._crawler.get_downloader_middleware(RobotsTxtMiddleware)
        parser = robots._parsers.get(urlparse_cached(request).netloc) if robots else None
        read = getattr(getattr(parser, "rp", None), "crawl_delay", None)
        if read is None:
            return 0
        agent = robots._robotstxt_useragent or request.headers.get("User-Agent") or ""
        return float(read(agent.decode("latin-1") if isinstance(agent, bytes) else agent) or 0)


def waive_delay(slot: Slot) -> None:
    """Keep the slot from adding a jittered delay of its own to one that has been served.

    Not if a request that bypassed the scheduler has just used it, or waits in it.
    """
    if hasattr(slot, "jitter"):
        jitter, now = slot.jitter, time.monotonic()
    else:
        jitter, now = 0.5 * slot.randomize_delay, time.time()
    if not slot.queue and now - slot.lastseen >= slot.delay * (1 - jitter):
        slot.close()
        slot.latercall, slot.lastseen = None, float("-inf")
