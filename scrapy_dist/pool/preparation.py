"""Fits a crawler to be a pool's parent, before it joins the run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from scrapy_dist.config import read_config
from scrapy_dist.connection import explained, store_client
from scrapy_dist.connection.outage import despite_outages
from scrapy_dist.errors import DistError
from scrapy_dist.pool.division import keep_own_share
from scrapy_dist.pool.launch import FORCED
from scrapy_dist.pool.plan import Plan
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.pool import reopen
from scrapy_dist.worker import member
from scrapy_dist.worker.last_run import wait_for_last_run
from scrapy_dist.worker.private.signals import receivers

logger = logging.getLogger(__name__)


def choose_log_level(settings: BaseSettings) -> None:
    """Scrapy's default, DEBUG, would bury the progress under every worker's every page."""
    if not settings.getpriority("LOG_LEVEL") and not settings["LOG_FILE"]:
        settings.set("LOG_LEVEL", "WARNING", priority="command")


@contextmanager
def refusals_raised_only() -> Iterator[None]:
    """The caller gets the DistError, and need not read it twice."""

    def is_other(record: logging.LogRecord) -> bool:
        return not any(isinstance(each, DistError) for each in record.args or ())

    member.logger.addFilter(is_other)
    try:
        yield
    finally:
        member.logger.removeFilter(is_other)


def prepare_parent(plan: Plan, crawler: Crawler) -> str:
    """Returns why the run had ended, if it is opened again only for the items that it left."""
    settings = crawler.settings
    keep_own_share(plan, settings, parent=True)
    # The log file has been emptied by now, if it was to be. LogStats would count no pages here.
    settings.setdict({"LOG_FILE_APPEND": True, "LOGSTATS_INTERVAL": 0}, FORCED)
    every_signal = [each for each in vars(signals).values() if type(each) is object]
    for signal in [signals.spider_idle] if plan.items_to_parent else every_signal:
        _disconnect_spider(crawler, signal)
    return _reopen(plan, crawler)


def _disconnect_spider(crawler: Crawler, signal: object) -> None:
    assert crawler.spider
    for handler in receivers(crawler, signal):
        if getattr(handler, "__self__", None) is crawler.spider or handler == crawler.spider.close:
            crawler.signals.disconnect(handler, signal)


def _reopen(plan: Plan, crawler: Crawler) -> str:
    assert crawler.spider
    config = read_config(crawler.settings, crawler.spider.name, crawler.spider)
    terms = {"takes_items": plan.items_to_parent, "flush": config.flush_on_start}

    def attempt(waited: float) -> str | None:
        store = Store(client, config.keys)
        outcome, reason = despite_outages(client, lambda: reopen(store, **terms))
        if outcome == "left":
            logger.warning(
                "A pool with --pipelines parent has left items behind. They wait in Redis for"
                " the next such pool."
            )
        return None if outcome == "wait" else reason

    with store_client(crawler.settings) as client, explained(client):
        return wait_for_last_run(attempt, "its pool is still processing items")
