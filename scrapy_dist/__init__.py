"""Run one Scrapy crawl on many workers through Redis."""

from scrapy_dist.addon import Addon

__all__ = ["Addon"]
