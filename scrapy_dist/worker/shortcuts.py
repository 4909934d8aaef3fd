"""Drops known duplicates before the spider middlewares, as long as nobody could tell."""

from collections.abc import Callable
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware
from scrapy.http import Response
from scrapy.spidermiddlewares.depth import DepthMiddleware
from scrapy.spidermiddlewares.referer import RefererMiddleware

from scrapy_dist.worker.filtering import Filter
from scrapy_dist.worker.private.output import sift_callback_output
from scrapy_dist.worker.private.signals import receivers

# Scrapy's own that neither change a request's fingerprint nor act on one that was let through once.
_INDIFFERENT = {
    f"scrapy.spidermiddlewares.{name}"
    for name in ("depth", "httperror", "metacopy", "referer", "start", "urllength")
}
_INDIFFERENT_HANDLERS = (OffsiteMiddleware, RefererMiddleware)  # The second in older Scrapy.


class EarlyDrop:
    def __init__(self, crawler: Crawler, filter_: Filter) -> None:
        self._crawler = crawler
        self._filter = filter_
        self._counts_depth = crawler.get_spider_middleware(DepthMiddleware) is not None
        middlewares = crawler.engine.scraper.spidermw.middlewares
        if (
            filter_.url_decides
            and not filter_.logs_its_own_way
            and all(type(each).__module__ in _INDIFFERENT for each in middlewares)
            and not crawler.settings.getint("DEPTH_LIMIT")
            and not crawler.settings.getbool("DEPTH_STATS_VERBOSE")
            and not crawler.settings.getbool("DUPEFILTER_DEBUG")
        ):
            sift_callback_output(crawler, self._sieve)

    def _sieve(self, response: Response) -> Callable[[Any], bool]:
        unwatched: bool | None = None
        depth_counted = False

        def drops(output: Any) -> bool:
            nonlocal unwatched, depth_counted
            if not isinstance(output, Request) or not self._is_duplicate(output):
                return False
            if unwatched is None:  # Handlers can be connected at any time.
                unwatched = self._is_unwatched()
            if not unwatched:
                return False
            if self._counts_depth and not depth_counted:
                depth_counted = True
                self._crawler.stats.max_value(
                    "request_depth_max", response.meta.get("depth", 0) + 1
                )
            self._filter.log(output)
            return True

        return drops

    def _is_duplicate(self, request: Request) -> bool:
        return (
            not request.dont_filter
            and self._filter.knows_url(request)
            and "skip_dupefilter_once" not in request.meta
            and "depth_reset" not in request.meta
        )

    def _is_unwatched(self) -> bool:
        return not receivers(self._crawler, signals.request_dropped) and all(
            type(getattr(handler, "__self__", None)) in _INDIFFERENT_HANDLERS
            for handler in receivers(self._crawler, signals.request_scheduled)
        )
