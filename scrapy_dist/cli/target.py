"""Finds the crawl that a verb is about."""

from collections.abc import Iterator
from contextlib import contextmanager

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader

from scrapy_dist.config import read_config
from scrapy_dist.connection import explained, store_client
from scrapy_dist.store.crawl import Store


def load_crawler(settings: Settings, spider: str) -> Crawler:
    """With the settings that `scrapy crawl` would have: the spider's own and the add-on's too."""
    loader = get_spider_loader(settings)
    spidercls = loader.load(spider) if spider in loader.list() else Spider
    crawler = Crawler(spidercls, settings)
    crawler.addons.load_settings(crawler.settings)
    return crawler


@contextmanager
def open_store(settings: Settings, spider: str) -> Iterator[Store]:
    crawler = load_crawler(settings, spider)
    config = read_config(crawler.settings, spider, crawler.spidercls)
    with store_client(crawler.settings) as client, explained(client):
        yield Store(client, config.keys)
