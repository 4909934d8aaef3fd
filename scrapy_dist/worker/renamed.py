"""What a worker does for a project that comes from scrapy-redis."""

import json
import logging
from hashlib import sha1
from typing import Any

from scrapy import Request, signals
from scrapy.settings import BaseSettings
from w3lib.url import canonicalize_url

from scrapy_dist.config import queue_class, scrapy_redis_keys
from scrapy_dist.store.crawl import Admission
from scrapy_dist.store.entry import Order
from scrapy_dist.store.inheritance import migrated_run
from scrapy_dist.worker.member import Member

logger = logging.getLogger(__name__)

_UNUSED_SETTINGS = {
    "REDIS_START_URLS_BATCH_SIZE": "seeds are drawn as capacity frees",
    "SCHEDULER_DUPEFILTER_CLASS": "DUPEFILTER_CLASS names the filter",
    "SCHEDULER_IDLE_BEFORE_CLOSE": "workers close when the whole crawl is done",
    "SCHEDULER_SERIALIZER": "requests are stored in scrapy-dist's own format",
}
_UNUSED_METHODS = ("next_requests", "pop_list_queue", "pop_priority_queue", "fetch_data")
_ORDERS = {"PriorityQueue": None, "FifoQueue": Order.FIFO, "LifoQueue": Order.LIFO}
_STOCK = ("scrapy.", "scrapy_dist.", "scrapy_redis.")


def overrides(instance: object, name: str) -> bool:
    """Whether the method of this instance or class is the project's own."""
    method = getattr(instance if isinstance(instance, type) else type(instance), name, None)
    return not is_stock(method)


def is_stock(code: object) -> bool:
    return bool(getattr(code, "__module__", "scrapy.").startswith(_STOCK))


def former_fingerprints(request: Request) -> tuple[str, str]:
    """The request's fingerprint in scrapy-redis since 0.8, and before."""
    url = canonicalize_url(request.url)
    newer = json.dumps({"body": request.body.hex(), "method": request.method, "url": url}).encode()
    older = (request.method + url).encode() + request.body
    return (
        sha1(newer, usedforsecurity=False).hexdigest(),
        sha1(older, usedforsecurity=False).hexdigest(),
    )


def queue_class_order(settings: BaseSettings) -> Order | None:
    """None where SCHEDULER_QUEUE_CLASS leaves the order to Scrapy's own settings."""
    cls = queue_class(settings)
    bases = cls.__mro__ if cls else ()
    return next((_ORDERS[base.__name__] for base in bases if base.__name__ in _ORDERS), None)


def take_over(member: Member, dupefilter: Any, admission: Admission) -> None:
    """Runs once, after joining."""
    _name_what_is_unused(member.crawler.settings, member.crawler.spider)
    _stop_its_own_reading(member.crawler.spider)
    config = member.config
    # Such a filter may keep a set of its own where scrapy-redis did.
    has_own_set = overrides(dupefilter, "request_seen") and hasattr(dupefilter, "former_version")
    if admission.outcome == "starts":
        if has_own_set and (config.flush_on_start or not config.persist):
            dupefilter.clear()
        if not config.flush_on_start and migrated_run(member.store) is None:
            _point_to_migration(member, ignore_seen=has_own_set)


def _name_what_is_unused(settings: BaseSettings, spider: Any) -> None:
    for name, why in _UNUSED_SETTINGS.items():
        if settings.get(name) is not None:
            logger.info("%s has no use in scrapy-dist: %s.", name, why)
    cls = queue_class(settings)
    if cls and not cls.__module__.startswith(_STOCK):
        logger.warning(
            "SCHEDULER_QUEUE_CLASS only chooses an order: the methods of %s are not called.",
            cls.__qualname__,
        )
    for name in _UNUSED_METHODS:
        if hasattr(spider, "setup_redis") and overrides(spider, name):
            logger.warning(
                "scrapy-dist draws seeds itself, and does not call the spider's %s. Turn a seed"
                " into requests in make_request_from_data.",
                name,
            )


def _stop_its_own_reading(spider: Any) -> None:
    """scrapy-redis's spider pops seeds with nothing to bring them back after a crash."""
    if any(cls.__module__ == "scrapy_redis.spiders" for cls in type(spider).__mro__):
        spider.fetch_data = lambda *_: []
        if not overrides(spider, "spider_idle"):  # It would judge idleness by its own clock.
            spider.crawler.signals.connect(spider.spider_idle, signals.spider_idle)
            spider.crawler.signals.disconnect(spider.spider_idle, signals.spider_idle)


def _point_to_migration(member: Member, *, ignore_seen: bool) -> None:
    name = member.config.keys.spider
    queue, seen = scrapy_redis_keys(member.crawler.settings, name)
    keys = [queue] if ignore_seen else [queue, seen]
    if found := [key for key in keys if member.store.client.exists(key)]:
        logger.warning(
            "A scrapy-redis crawl is stored at %s, and this run starts without it. To go on where"
            " it stopped, stop all workers and run `scrapy dist migrate %s`.",
            *(" and ".join(map(repr, found)), name),
        )
