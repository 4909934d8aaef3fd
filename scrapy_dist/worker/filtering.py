"""Which requests this worker can call duplicates without asking Redis."""

import logging
from collections.abc import Callable
from inspect import unwrap
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter, RFPDupeFilter
from scrapy.utils.request import RequestFingerprinter

from scrapy_dist.worker.fingerprints import is_plain, plain_fingerprint
from scrapy_dist.worker.jobs import short_hash
from scrapy_dist.worker.renamed import overrides

logger = logging.getLogger(__name__)

_GENERATION = 50_000


class RecentSet:
    """Remembers at least the last `_GENERATION` keys that were added or found."""

    def __init__(self) -> None:
        self._new: set[str | bytes] = set()
        self._old: set[str | bytes] = set()

    def __contains__(self, key: str | bytes) -> bool:
        if key in self._new:
            return True
        if key in self._old:
            self.add(key)
            return True
        return False

    def add(self, key: str | bytes) -> None:
        if len(self._new) >= _GENERATION:
            self._old, self._new = self._new, set()
        self._new.add(key)

    def see(self, key: str | bytes) -> bool:
        """Adds the key. Returns whether it was there."""
        if key in self:
            return True
        self.add(key)
        return False

    def discard(self, key: str | bytes) -> None:
        self._new.discard(key)
        self._old.discard(key)

    def clear(self) -> None:
        self._new, self._old = set(), set()


class SharedFilter(BaseDupeFilter):
    """The base of filters that leave the decision to the seen-set in Redis."""

    in_scheduler = False  # Our scheduler checks the seen-set on its behalf.
    consulted = False  # The base `request_seen` has been called.
    former_version: int | None = None  # Makes the base `request_fingerprint` give scrapy-redis's.


def _names_its_parent(method: Any) -> bool:
    return method.__name__ in getattr(getattr(unwrap(method), "__code__", None), "co_names", ())


def has_stock_fingerprints(crawler: Crawler, dupefilter: Any) -> bool:
    is_stock = type(crawler.request_fingerprinter) is RequestFingerprinter
    return is_stock and not overrides(dupefilter, "request_fingerprint")


class Filter:
    def __init__(self, crawler: Crawler, dupefilter: Any) -> None:
        self._crawler = crawler
        self.dupefilter = dupefilter
        if isinstance(dupefilter, SharedFilter):
            dupefilter.in_scheduler = True
        self._known = RecentSet()
        # Replaced by the crawl's SeenKeys, once there is a crawl.
        self.stored_as: Callable[[bytes, Request], bytes] = lambda fingerprint, _: fingerprint
        self._vetoes = overrides(dupefilter, "request_seen")
        self._own_fingerprint = overrides(dupefilter, "request_fingerprint")
        self.logs_its_own_way = overrides(dupefilter, "log")
        self.shared = isinstance(dupefilter, SharedFilter) or (
            type(dupefilter).request_seen is RFPDupeFilter.request_seen
        )
        if not self.shared and type(dupefilter).request_seen is not BaseDupeFilter.request_seen:
            self._vetoes = True
            logger.warning(
                "%s is not a scrapy-dist filter, so it alone decides what is a duplicate. Unless"
                " it shares its state, each worker fetches a page once; if it does, a crash can"
                " lose requests that it has marked as seen. Subclass"
                " scrapy_dist.dupefilter.RFPDupeFilter to have neither.",
                type(dupefilter).__qualname__,
            )
        elif self._vetoes and not _names_its_parent(dupefilter.request_seen):
            logger.warning(
                "%s.request_seen does not call super().request_seen, so it alone decides what is a"
                " duplicate, and a crash can lose requests that it has marked as seen.",
                type(dupefilter).__qualname__,
            )
        self.url_decides = (
            self.shared and not self._vetoes and has_stock_fingerprints(crawler, dupefilter)
        )

    def knows_url(self, request: Request) -> bool:
        """A shortcut past the fingerprinter, for requests whose URL is all that it would read."""
        return self.url_decides and is_plain(request) and request.url in self._known

    def check(self, request: Request, *, remember: bool) -> bytes | None:
        """None for a duplicate. Otherwise the fingerprint for Redis to check, if there is one."""
        if self.url_decides and is_plain(request):
            if remember and self._known.see(request.url):
                return None
            fingerprint = shorten(plain_fingerprint(request).hex())
        elif self._vetoes and self._is_vetoed(request):
            return None
        elif self.shared and (not self._vetoes or self.dupefilter.consulted):
            fingerprint = self.fingerprint(request)
        else:
            return b""
        if remember and self._known.see(fingerprint):
            return None
        return self.stored_as(fingerprint, request)

    def key(self, request: Request) -> bytes:
        """What `check` gives Redis for a request that nothing vetoes."""
        return self.stored_as(self.fingerprint(request), request)

    def _is_vetoed(self, request: Request) -> bool:
        # An override that answers without asking its parent has the last word, as in Scrapy.
        if self.shared:
            self.dupefilter.consulted = False
        return bool(self.dupefilter.request_seen(request))

    def fingerprint(self, request: Request) -> bytes:
        if self._own_fingerprint:
            return shorten(self.dupefilter.request_fingerprint(request))
        return shorten(self._crawler.request_fingerprinter.fingerprint(request).hex())

    def forget(self, request: Request) -> None:
        self._known.discard(self.fingerprint(request))
        self._known.discard(request.url)

    def forget_all(self) -> None:
        self._known.clear()

    def log(self, request: Request) -> None:
        self.dupefilter.log(request, self._crawler.spider)


def shorten(fingerprint: object) -> bytes:
    """A custom fingerprint may have any length, and need not be evenly spread."""
    return short_hash(fingerprint if isinstance(fingerprint, bytes) else str(fingerprint).encode())
