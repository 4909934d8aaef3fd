from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self, cast

from redis import Redis
from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings
from scrapy.spiders import CrawlSpider

from scrapy_dist import defaults
from scrapy_dist.config import number, read_config, seed_keys
from scrapy_dist.connection import get_redis_from_settings
from scrapy_dist.worker.member import refusals_logged
from scrapy_dist.worker.private.invocation import is_inspection
from scrapy_dist.worker.seed_format import seed_request


class RedisMixin:
    """Makes a spider wait for seeds when its queue is empty, instead of finishing."""

    waits_for_seeds = True
    redis_key: str | Sequence[str] | None = None  # Several: the most urgent first.
    redis_batch_size: int | None = None
    redis_encoding: str | None = None
    max_idle_time: float | None = None

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        # Seeds are read by the scheduler. A project's own choice wins.
        settings.set("SCHEDULER", "scrapy_dist.scheduler.Scheduler", priority="addon")
        super().update_settings(settings)  # type: ignore[misc]

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider: Self = super().from_crawler(crawler, *args, **kwargs)  # type: ignore[misc]
        spider.setup_redis(crawler)
        return spider

    def setup_redis(self, crawler: Crawler | None = None) -> None:
        """Fills in the attributes that are not set. It may be called again."""
        spider = cast("Spider", self)
        crawler = crawler or spider.crawler
        settings = crawler.settings
        with refusals_logged():
            keys = seed_keys(settings, spider.name, self.redis_key)
        self.redis_key = list(keys) if len(keys) > 1 else keys[0]
        self.redis_encoding = self.redis_encoding or settings.get("REDIS_ENCODING", "utf-8")
        if self.redis_batch_size is None:
            self.redis_batch_size = settings.getint("CONCURRENT_REQUESTS")
        if self.max_idle_time is None:
            with refusals_logged():
                self.max_idle_time = number(settings, "MAX_IDLE_TIME_BEFORE_CLOSE", 0)
        if not hasattr(self, "start_urls"):  # Spider.__init__ was skipped.
            self.start_urls: list[str] = []
        crawler.signals.connect(self.spider_idle, signals.spider_idle)
        crawler.signals.connect(self._check_scheduler, signals.spider_opened)

    @cached_property
    def server(self) -> Redis:
        """A synchronous client for the project's own use."""
        return get_redis_from_settings(cast("Spider", self).settings)

    def make_request_from_data(self, data: bytes) -> Request | Iterable[Request] | None:
        encoding = self.redis_encoding or defaults.REDIS_ENCODING
        return seed_request(cast("Spider", self), data, encoding)

    def count_size(self, key: str) -> int:
        """How many seeds wait at the key."""
        spider, server = cast("Spider", self), self.server
        count = {"list": server.llen, "set": server.scard, "zset": server.zcard}
        return count[read_config(spider.settings, spider.name).seed_type](key)

    # Projects override and call these three. The scheduler does what they did.

    def spider_idle(self) -> None:
        pass

    def schedule_next_requests(self) -> None:
        pass

    def next_requests(self) -> Iterator[Request]:
        return iter(())

    def _check_scheduler(self, spider: Spider) -> None:
        if not hasattr(spider.crawler, "dist_worker") and not is_inspection():
            spider.logger.error(
                "Seeds at %r are not read: that needs SCHEDULER ="
                ' "scrapy_dist.scheduler.Scheduler", or a subclass of it.',
                self.redis_key,
            )


class RedisSpider(RedisMixin, Spider):
    pass


class RedisCrawlSpider(RedisMixin, CrawlSpider):
    pass
