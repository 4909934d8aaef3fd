"""The form in which one crawl's seen-set holds a fingerprint."""

from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.httpobj import urlparse_cached
from w3lib.url import canonicalize_url

from scrapy_dist.store.crawl import Store
from scrapy_dist.store.inheritance import has_inherited_seen
from scrapy_dist.store.spread.layout import key_near_host
from scrapy_dist.worker.filtering import SharedFilter, has_stock_fingerprints, shorten
from scrapy_dist.worker.renamed import former_fingerprints, overrides


class SeenKeys:
    def __init__(self, store: Store, crawler: Crawler, dupefilter: Any) -> None:
        self._dupefilter = dupefilter
        self._inherited = has_inherited_seen(store)
        # A key in its host's partition saves a round trip. That is exact only where one
        # fingerprint always means one host.
        by_host = has_stock_fingerprints(crawler, dupefilter)
        self._partitions = len(store.partitions) if by_host else 1

    def __call__(self, fingerprint: bytes, request: Request) -> bytes:
        if self._partitions > 1:
            host = _host(urlparse_cached(request).netloc)
            return key_near_host(fingerprint, host, self._partitions)
        return fingerprint + _aliases(self._dupefilter, request) if self._inherited else fingerprint


@lru_cache(maxsize=10_000)
def _host(netloc: str) -> bytes:
    """As the fingerprint has it, where two spellings of a host are one."""
    try:
        return (urlsplit(canonicalize_url(f"http://{netloc}/")).hostname or "").encode()
    except ValueError:  # Only a verbatim URL gets this far, and it has one spelling.
        return b""


def _aliases(dupefilter: Any, request: Request) -> bytes:
    """The keys under which a migrated seen-set may hold the request."""
    formers = former_fingerprints(request)
    if not isinstance(dupefilter, SharedFilter) or not overrides(dupefilter, "request_fingerprint"):
        return b"".join(map(shorten, formers))
    # The override may change the request before it asks its parent, or the answer afterwards.
    keys = b""
    try:
        for version in range(len(formers)):
            dupefilter.former_version = version
            keys += shorten(dupefilter.request_fingerprint(request))  # type: ignore[attr-defined]
    finally:
        dupefilter.former_version = None
    return keys
