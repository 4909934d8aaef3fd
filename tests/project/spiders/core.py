import time
from datetime import UTC, datetime

import scrapy
from scrapy import signals
from scrapy.exceptions import CloseSpider
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

from scrapy_dist.spiders import RedisSpider
from tests.project.spiders import base
from tests.project.spiders.base import SITE, path_of


class Docs(CrawlSpider):
    name = "docs"
    allowed_domains = ["127.0.0.1"]
    start_urls = [f"{SITE}/index.html"]

    def __init__(self, allow="", **kwargs):
        self.rules = [Rule(LinkExtractor(allow=allow), callback="parse_page", follow=True)]
        super().__init__(**kwargs)

    def parse_page(self, response):
        yield {
            "path": path_of(response).partition("#")[0],
            "title": response.css("title::text").get(),
        }


class Seeded(RedisSpider):
    name = "seeded"

    def parse(self, response, **kwargs):
        yield {"path": path_of(response), **kwargs}
        yield from response.follow_all(css="a")

    def other(self, response):
        yield {"other": path_of(response), "tag": response.meta.get("tag")}


class Unseeded(scrapy.Spider):
    name = "unseeded"

    def parse(self, response):
        yield {"path": path_of(response)}


class Blocking(base.Tree):
    name = "blocking"

    def parse(self, response):
        if path_of(response) == "/0":
            time.sleep(float(self.seconds))
        yield from super().parse(response)


class Closing(base.Tree):
    name = "closing"

    def parse(self, response):
        if len(path_of(response)) > 3:
            raise CloseSpider("enough")
        yield from super().parse(response)


class Counting(base.Tree):
    name = "counting"

    @classmethod
    def from_crawler(cls, crawler, *args, **kwargs):
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider.opened, signals.spider_opened)
        return spider

    def opened(self):
        self.crawler.stats.set_value("pages", 0)
        self.crawler.stats.set_value("label", "héllo")
        self.crawler.stats.set_value("answer", 42)
        self.crawler.stats.set_value("shape", {"a": [1, None]})

    def parse(self, response):
        number, stats = int(path_of(response)[1:]), self.crawler.stats
        stats.inc_value("pages")
        stats.inc_value("halves", 0.5)
        stats.inc_value("huge", 2**53 + 1)
        stats.max_value("highest", number)
        stats.min_value("lowest", -number)
        stats.max_value("latest", datetime(2020, 1, 1, 0, 0, 0, number, UTC))
        yield from super().parse(response)

    def closed(self, reason):
        self.logger.info("own pages: %r", self.crawler.stats.get_value("pages"))


class Ordered(scrapy.Spider):
    name = "ordered"

    async def start(self):
        yield scrapy.Request(f"{SITE}/0")

    def parse(self, response):
        if path_of(response) == "/0":
            priorities = [0, 0, 0, 5, -5, 2**53, 2**53 + 1, -(10**30), 10**30, 255, 256, -256]
            for number, priority in enumerate(priorities, 1):
                yield scrapy.Request(f"{SITE}/{number}", priority=priority)


class HalfDenied(base.Tree):
    name = "half_denied"
    start_urls = [f"{SITE}/0", *(f"{SITE}/denied/{number}" for number in range(6))]
