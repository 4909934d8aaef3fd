from typing import Any, Self, cast

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.core.scheduler import Scheduler as LocalScheduler
from scrapy.crawler import Crawler
from scrapy.utils.misc import build_from_crawler, load_object

from scrapy_dist.dupefilter import RFPDupeFilter
from scrapy_dist.worker.member import refusals_logged
from scrapy_dist.worker.private.invocation import is_inspection
from scrapy_dist.worker.worker import Worker

_STOCK_FILTERS = ("scrapy.dupefilters.RFPDupeFilter", "scrapy_redis.dupefilter.RFPDupeFilter")


class Scheduler(BaseScheduler):
    """Shares the queue and the seen-set through Redis. Its methods touch only memory."""

    supports_skip_dupefilter_once = True

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.stats = crawler.stats
        self.df = build_filter(crawler)
        with refusals_logged(crawler):
            self.worker = Worker(crawler, self.df)
        crawler.dist_worker = self.worker  # type: ignore[attr-defined]

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if is_inspection():
            return cast("Self", LocalScheduler.from_crawler(crawler))
        return cls(crawler)

    def open(self, spider: Spider) -> Any:
        self.spider = spider
        self.worker.open(stock_scheduler=type(self).enqueue_request is Scheduler.enqueue_request)
        return self.df.open()

    def close(self, reason: str) -> Any:
        return self.df.close(reason)

    def enqueue_request(self, request: Request) -> bool:
        return self.worker.enqueue(request)

    def next_request(self) -> Request | None:
        request = self.worker.next_request()
        if request is not None:
            self.stats.inc_value("scheduler/dequeued")
        return request

    def has_pending_requests(self) -> bool:
        return self.worker.has_pending_requests()

    def __len__(self) -> int:
        """The fleet's queue, as of the last exchange."""
        return self.worker.member.latest.queued

    def __bool__(self) -> bool:
        return True


def build_filter(crawler: Crawler) -> Any:
    cls = load_object(crawler.settings["DUPEFILTER_CLASS"])
    stock = f"{cls.__module__}.{cls.__qualname__}" in _STOCK_FILTERS
    return build_from_crawler(RFPDupeFilter if stock else cls, crawler)
