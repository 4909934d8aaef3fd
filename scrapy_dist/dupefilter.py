import logging
from typing import Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.utils.request import referer_str

from scrapy_dist.worker.filtering import SharedFilter, shorten
from scrapy_dist.worker.member import any_member
from scrapy_dist.worker.private.invocation import is_inspection
from scrapy_dist.worker.standalone_filter import StandaloneFilter


class RFPDupeFilter(SharedFilter):
    """The fleet's seen-set, by the crawler's request fingerprinter.

    Under our scheduler the check is part of storing the request. There, a subclass's
    `request_seen` can only veto a request ahead of that.
    """

    logger = logging.getLogger(__name__)
    crawler: Crawler
    debug = False
    logdupes = True
    _standalone: StandaloneFilter | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        dupefilter = cls()
        dupefilter.crawler = crawler
        dupefilter.debug = crawler.settings.getbool("DUPEFILTER_DEBUG")
        return dupefilter

    def open(self) -> None:
        if not hasattr(self.crawler, "dist_worker"):
            self._standalone = StandaloneFilter(
                None if is_inspection() else any_member(self.crawler)
            )

    def request_fingerprint(self, request: Request) -> str:
        return self.crawler.request_fingerprinter.fingerprint(request).hex()

    def request_seen(self, request: Request) -> bool:
        if self._standalone is None:
            return False
        return self._standalone.see(shorten(self.request_fingerprint(request)))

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
