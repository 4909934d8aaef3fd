"""Scrapy's own components, where their view of one process must become the fleet's."""

from collections.abc import Callable
from http.cookiejar import Cookie
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.extensions import feedexport
from scrapy.extensions.closespider import CloseSpider


class StartVerdict:
    """What the robots.txt middleware knows when it decides on `robotstxt_denied`."""

    _FLAGS = ("start_request_crawled", "start_request_denied")

    def __init__(self, crawler: Crawler) -> None:
        self._robots = crawler.get_downloader_middleware(RobotsTxtMiddleware)

    def raised(self) -> set[str]:
        return {flag for flag in self._FLAGS if getattr(self._robots, f"_{flag}", False)}

    def adopt(self, tallies: dict[str, int]) -> None:
        for flag in self._FLAGS:
            if tallies.get(flag) and self._robots:
                setattr(self._robots, f"_{flag}", True)


def take_over_close_limits(crawler: Crawler) -> dict[str, float]:
    """Silences the CloseSpider extension and returns the limits that are set."""
    extension = crawler.get_extension(CloseSpider)
    if extension is None:
        return {}
    connected = (
        (extension.error_count, signals.spider_error),
        (extension.page_count, signals.response_received),
        (extension.spider_opened, signals.spider_opened),
        (extension.spider_opened_no_item, signals.spider_opened),
        (extension.item_scraped, signals.item_scraped),
    )
    for handler, signal in connected:
        # Disconnecting what is not connected is an error.
        crawler.signals.connect(handler, signal)
        crawler.signals.disconnect(handler, signal)
    return {name: limit for name, limit in extension.close_on.items() if limit}


def cookie_birth(cookie: Cookie) -> int:
    """The number by which Scrapy orders cookies in a header, or 0."""
    return getattr(cookie, "_creation_index", 0)


def set_cookie_birth(cookie: Cookie, number: int) -> Cookie:
    vars(cookie)["_creation_index"] = number
    return cookie


class Exporter:
    """The feed exporter, which opens its targets only after the scheduler has started."""

    def __init__(self, extension: feedexport.FeedExporter) -> None:
        self._extension: Any = extension

    def first_targets(self) -> list[tuple[str, dict[str, Any], Any]]:
        """The URI, options and storage with which each feed will open."""
        extension, targets = self._extension, []
        read_params = extension._get_uri_params
        pinned: dict[Any, dict[str, Any]] = {}
        for template, options in extension.feeds.items():
            function = options["uri_params"]
            params = pinned.setdefault(function, read_params(extension.crawler.spider, function))
            try:
                uri = getattr(feedexport, "apply_uri_params", str.__mod__)(template, params)
            except KeyError:
                continue  # An attribute that the spider sets later.
            targets.append((uri, options, extension._get_storage(uri, options)))

        # The clock must not move the target between our check and its opening.
        def _get_uri_params(spider: Any, function: Any, slot: Any = None) -> Any:
            params = read_params(spider, function, slot)
            times = pinned[function].keys() & {"time", "batch_time"} if slot is None else ()
            return {**params, **{name: pinned[function][name] for name in times}}

        extension._get_uri_params = _get_uri_params
        return targets

    def on_new_slot(self, handler: Callable[[feedexport.FeedSlot], None]) -> None:
        start_batch = self._extension._start_new_batch

        def _start_new_batch(*args: Any, **kwargs: Any) -> Any:
            slot = start_batch(*args, **kwargs)
            handler(slot)
            return slot

        self._extension._start_new_batch = _start_new_batch
