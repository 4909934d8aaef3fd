"""Run one Scrapy crawl on many workers through Redis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scrapy_dist.addon import Addon

if TYPE_CHECKING:
    from scrapy_dist.connection import get_redis, get_redis_from_settings
    from scrapy_dist.fetcher.api import Fetcher
    from scrapy_dist.fetcher.result import FetchResult

__all__ = ["Addon", "FetchResult", "Fetcher", "get_redis", "get_redis_from_settings"]

# Scrapy imports this package for every command, so these are loaded when first used.
_LAZY = {
    "FetchResult": "scrapy_dist.fetcher.result",
    "Fetcher": "scrapy_dist.fetcher.api",
    "get_redis": "scrapy_dist.connection",
    "get_redis_from_settings": "scrapy_dist.connection",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
