import logging
import time
from functools import cached_property
from typing import Self

from redis import Redis
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings
from scrapy.utils.request import fingerprint, referer_str

from scrapy_dist import defaults
from scrapy_dist.components import Component
from scrapy_dist.config import scrapy_redis_keys
from scrapy_dist.worker.filtering import SharedFilter, shorten
from scrapy_dist.worker.member import any_member
from scrapy_dist.worker.private.invocation import is_inspection
from scrapy_dist.worker.renamed import former_fingerprints
from scrapy_dist.worker.standalone_filter import StandaloneFilter


class RFPDupeFilter(Component, SharedFilter):
    """The fleet's seen-set, by the crawler's request fingerprinter.

    Under our scheduler the check is part of storing the request, so `request_seen` returns False
    there and the answer comes later. `server` and `key` are for a subclass's own records, and for
    a filter that a project makes for another purpose.
    """

    logger = logging.getLogger(__name__)
    debug = False
    logdupes = True

    def __init__(self, server: Redis | None = None, key: str = "", debug: bool = False) -> None:
        self.debug = debug
        if server is not None:
            self.server = server
        if key:
            self.key = key

    @cached_property
    def key(self) -> str:
        spider = self.crawler and self.crawler.spider
        return scrapy_redis_keys(self._settings, spider.name if spider else "scrapy")[1]

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider = crawler.spider
        return cls.from_spider(spider) if spider else cls.from_settings(crawler.settings)

    @classmethod
    def from_spider(cls, spider: Spider) -> Self:
        return cls._for(spider.settings, scrapy_redis_keys(spider.settings, spider.name)[1])

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self:
        return cls._for(settings, defaults.DUPEFILTER_KEY % {"timestamp": int(time.time())})

    @classmethod
    def _for(cls, settings: BaseSettings, key: str) -> Self:
        made = cls._build(settings, key=key, debug=settings.getbool("DUPEFILTER_DEBUG"))
        made.debug = made.debug or settings.getbool("DUPEFILTER_DEBUG")
        return made

    def open(self) -> None:
        _ = self._standalone  # A refusal must come before the crawl.

    @cached_property
    def _standalone(self) -> StandaloneFilter | None:
        if self.crawler is None or hasattr(self.crawler, "dist_worker"):
            return None
        return StandaloneFilter(None if is_inspection() else any_member(self.crawler), self)

    def request_fingerprint(self, request: Request) -> str:
        if self.former_version is not None:
            return former_fingerprints(request)[self.former_version]
        if self.crawler is None:
            return fingerprint(request).hex()
        return self.crawler.request_fingerprinter.fingerprint(request).hex()

    def request_seen(self, request: Request) -> bool:
        self.consulted = True
        if self.in_scheduler:
            return False
        if self._standalone is None:
            return not self.server.sadd(self.key, self.request_fingerprint(request))
        return self._standalone.see(shorten(self.request_fingerprint(request)), request)

    def clear(self) -> None:
        """Deletes the set at `key`. The fleet's seen-set is emptied only by a new run."""
        self.server.delete(self.key)

    def log(self, request: Request, spider: Spider) -> None:
        if self.debug:
            self.logger.debug(
                "Filtered duplicate request: %s (referer: %s)",
                *(request, referer_str(request)),
                extra={"spider": spider},
            )
        elif self.logdupes:
            self.logdupes = False
            self.logger.debug(
                "Filtered duplicate request: %s (set DUPEFILTER_DEBUG to see further ones)",
                request,
                extra={"spider": spider},
            )
        spider.crawler.stats.inc_value("dupefilter/filtered")
