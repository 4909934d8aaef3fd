"""Finds the crawl that a verb is about."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches

from redis import Redis
from redis.exceptions import NoPermissionError
from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader

from scrapy_dist.cli.output import printable
from scrapy_dist.config import read_config
from scrapy_dist.connection import explained, store_client
from scrapy_dist.errors import DistError
from scrapy_dist.operations.crawls import exists, find_crawls
from scrapy_dist.store.crawl import Store

_MAX_NAMES = 100


def load_crawler(settings: Settings, spider: str) -> Crawler:
    """With the settings that `scrapy crawl` would have: the spider's own and the add-on's too."""
    loader = get_spider_loader(settings)
    spidercls = loader.load(spider) if spider in loader.list() else Spider
    crawler = Crawler(spidercls, settings)
    crawler.addons.load_settings(crawler.settings)
    return crawler


@contextmanager
def open_client(settings: Settings, spider: str = "") -> Iterator[Redis]:
    """The project's Redis, or the one that `spider` has in its own settings."""
    with store_client(load_crawler(settings, spider).settings) as client, explained(client):
        yield client


@contextmanager
def open_store(settings: Settings, spider: str, *, check_name: bool = True) -> Iterator[Store]:
    crawler = load_crawler(settings, spider)
    config = read_config(crawler.settings, spider, crawler.spidercls)
    with store_client(crawler.settings) as client, explained(client):
        store = Store(client, config.keys)
        if check_name and not exists(store):
            _check_name(settings, store)
        yield store


def command_for(store: Store, verb: str = "") -> str:
    """What to type for a verb, or without one to start a worker."""
    job = ["-s", f"DIST_JOB={store.keys.job}"] if store.keys.job else []
    return shlex.join(["scrapy", *(["dist", verb] if verb else ["crawl"]), store.keys.spider, *job])


def _check_name(settings: Settings, store: Store) -> None:
    """Redis has nothing under this name. That is no mistake for a crawl that is yet to start."""
    spider, project = store.keys.spider, get_spider_loader(settings).list()
    crawls = []
    with suppress(NoPermissionError):  # A worker's user need not have SCAN.
        crawls = [each.keys for each in find_crawls(store.client, settings)]
    names = sorted({*project, *(keys.spider for keys in crawls)})
    if names and spider not in names:
        likely = get_close_matches(spider.lower(), names, n=1)
        guess = f" Did you mean {printable(likely[0])}?" if likely else ""
        raise DistError(f"There is no spider or crawl {spider!r}.{guess} There are: {_few(names)}.")
    if jobs := [keys.job or "(none)" for keys in crawls if keys.spider == spider]:
        print(f"Redis has {printable(spider)} only with DIST_JOB: {_few(jobs)}.", file=sys.stderr)


def _few(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return printable(", ".join(names[:_MAX_NAMES])) + more
