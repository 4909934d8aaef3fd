from collections.abc import Iterable, Sequence
from typing import cast

from scrapy import Request, Spider
from scrapy.spiders import CrawlSpider

from scrapy_dist.worker.seed_format import seed_request


class RedisMixin:
    """Makes a spider wait for seeds when its queue is empty, instead of finishing."""

    waits_for_seeds = True
    redis_key: str | Sequence[str] | None = None
    max_idle_time: float | None = None

    def make_request_from_data(self, data: bytes) -> Request | Iterable[Request] | None:
        return seed_request(cast("Spider", self), data)


class RedisSpider(RedisMixin, Spider):
    pass


class RedisCrawlSpider(RedisMixin, CrawlSpider):
    pass
