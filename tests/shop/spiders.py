import os
from datetime import UTC, datetime
from decimal import Decimal

import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule
from scrapy_redis.spiders import RedisCrawlSpider, RedisSpider
from scrapy_redis.utils import bytes_to_str

from .parts import Product

SITE = os.environ["SITE_URL"]


class Catalogue(RedisCrawlSpider):
    name = "catalogue"
    redis_key = "seeds:%(name)s"
    rules = [Rule(LinkExtractor(), callback="parse_product", follow=True)]
    custom_settings = {
        "DUPEFILTER_CLASS": "shop.parts.SessionFilter",
        "REDIS_ITEMS_KEY": "out:%(spider)s",
        "REDIS_ITEMS_SERIALIZER": "shop.parts.serialize",
        "ITEM_PIPELINES": {
            "scrapy_redis.pipelines.RedisPipeline": 1,
            "shop.parts.ByKind": 2,
            "shop.parts.Archive": 3,
            "shop.parts.Urls": 4,
        },
    }

    def parse_start_url(self, response):
        self.server.sadd("started", f"{self.redis_key} {self.redis_batch_size} {response.url}")
        yield Product(url=response.url, kind="start", note=response.meta.get("job"))

    def parse_product(self, response):
        yield Product(url=response.url.partition("?")[0], kind="product", note="é")


class Search(RedisSpider):
    name = "search"
    start_urls = []
    redis_encoding = "gbk"
    redis_batch_size = 2
    custom_settings = {
        "DUPEFILTER_CLASS": "shop.parts.OwnSetFilter",
        "SCHEDULER_PERSIST": False,
        "REDIS_START_URLS_AS_SET": True,
    }

    def __init__(self):
        self.pages = 2

    def make_request_from_data(self, data):
        word = bytes_to_str(data, self.redis_encoding)
        if word == "skip":
            return None
        return (scrapy.Request(f"{SITE}/find/{word}/{page}") for page in range(self.pages))

    def parse(self, response):
        yield {"url": response.url}
        yield scrapy.Request(f"{SITE}/find/about")


class Walk(CrawlSpider):
    name = "walk"
    start_urls = [f"{SITE}/0"]
    rules = [Rule(LinkExtractor(), callback="parse_page", follow=True, process_request="load")]

    def load(self, request, response):
        request.meta["when"] = datetime(2020, 1, 2, tzinfo=UTC)
        request.meta["product"] = Product(url=request.url, note=Decimal("1.50"))
        return request

    def parse_page(self, response):
        meta = response.meta
        yield {**meta["product"], "when": meta["when"].isoformat(), "text": meta["link_text"]}
