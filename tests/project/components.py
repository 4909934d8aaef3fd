"""Middlewares, filters and the like, as projects write them."""

import io

from scrapy.dupefilters import BaseDupeFilter
from scrapy.exceptions import CloseSpider, DropItem
from scrapy.utils.request import fingerprint

from scrapy_dist.dupefilter import RFPDupeFilter


class HeaderFingerprinter:
    def fingerprint(self, request):
        return fingerprint(request, include_headers=["X-Language"]) + b"long" * 10


class OddsAreSeen(BaseDupeFilter):
    def request_seen(self, request):
        return int(request.url.rpartition("/")[2]) % 2 == 1

    def log(self, request, spider):
        pass


class VetoingFilter(RFPDupeFilter):
    def request_seen(self, request):
        return request.url.endswith("/2") or super().request_seen(request)


class AttachesLiveObject:
    """Like a browser middleware: the retry of a stored request can no longer be stored."""

    def process_request(self, request):
        if "live" in request.url:
            request.meta.setdefault("page", object())


class ClosesOnPage:
    def process_request(self, request):
        if request.url.endswith("/7"):
            raise CloseSpider("blocked")


class Picky:
    def process_item(self, item):
        if item.get("path") == "/pipeline":
            raise ValueError("no room")
        if item.get("path") == "/dropped":
            raise DropItem("unwanted")
        return item


class BrokenStorage:
    def __init__(self, uri, *, feed_options=None):
        pass

    def open(self, spider):
        return io.BytesIO()

    def store(self, file):
        raise OSError("the bucket is gone")


class BrokenLog(RFPDupeFilter):
    """Leaves every duplicate for Redis to find, and then fails."""

    def open(self):
        self.crawler.dist_worker.filter.check = lambda request, **_: fingerprint(request)[:10]

    def log(self, request, spider):
        raise RuntimeError("the log is broken")
