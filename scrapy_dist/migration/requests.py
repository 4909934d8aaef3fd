"""A request of scrapy-redis's queue as one of ours."""

import os
from collections import Counter
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.utils.misc import load_object
from scrapy.utils.request import RequestFingerprinter, fingerprint

from scrapy_dist.migration.pickles import Builder, read_pickle
from scrapy_dist.store.entry import new_body, rank
from scrapy_dist.store.messages import Push, PushFlag
from scrapy_dist.worker.codec.classes import Classes
from scrapy_dist.worker.codec.requests import Codec, Notes
from scrapy_dist.worker.codec.values import Undecodable, Unencodable
from scrapy_dist.worker.filtering import shorten
from scrapy_dist.worker.intake import identity, queue_orders
from scrapy_dist.worker.jobs import short_hash
from scrapy_dist.worker.politeness import host_name
from scrapy_dist.worker.private.requests import slot_key, take_delay
from scrapy_dist.worker.renamed import overrides
from scrapy_dist.worker.worker import registered_types


class BadRequest(Exception):
    def __init__(self, url: str, why: str) -> None:
        super().__init__(why)
        self.url = url


def start_mark(request: Request) -> bytes:
    """The mark by which workers know that an unfiltered start request has been scheduled."""
    return short_hash(b"start", identity(request))


class Converter:
    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        # Only its methods are needed, and its constructor may want arguments.
        spider: Spider = object.__new__(crawler.spidercls)
        self._classes = Classes(registered_types(settings))
        self._codec = Codec(spider, self._classes)
        self._order, self._start_order = queue_orders(settings)
        self._copies: Counter[bytes] = Counter()
        dupefilter = load_object(settings["DUPEFILTER_CLASS"])
        self.own_filter = overrides(dupefilter, "request_seen")
        self._knows_fingerprints = (
            load_object(settings["REQUEST_FINGERPRINTER_CLASS"]) is RequestFingerprinter
            and not overrides(dupefilter, "request_fingerprint")
            and not self.own_filter
        )

    def convert(self, pickled: bytes) -> tuple[Request, Push]:
        url = ""
        try:
            fields = read_pickle(pickled)
            url = "" + fields["url"]
            request = self._request(Builder(self._classes).build(fields))
            return request, self._push(request, pickled)
        except (Undecodable, Unencodable) as error:
            raise BadRequest(url, str(error)) from None
        except Exception as error:  # Damaged data can fail in any constructor.
            raise BadRequest(url, f"{type(error).__name__}: {error}") from None

    def _request(self, fields: dict[str, Any]) -> Request:
        module, _, name = fields.get("_class", "scrapy.Request").rpartition(".")
        cls = self._classes.find(f"{module}:{name}")
        if not cls or not issubclass(cls, Request):
            raise Undecodable(f"the project's spiders import no request class {module}.{name}")
        fields.setdefault("encoding", fields.get("_encoding", "utf-8"))  # Before Scrapy 2.6.
        for name in ("callback", "errback"):
            if fields.get(name):
                fields[name] = self._codec.values.method(fields[name])
        request: Request = cls(**{k: v for k, v in fields.items() if k in cls.attributes})
        return request

    def _push(self, request: Request, pickled: bytes) -> Push:
        # The mark makes a second migration harmless. A list may hold the same request twice.
        mark = short_hash(b"migrated", pickled)
        if request.dont_filter:
            self._copies[mark] += 1
            mark = short_hash(mark, str(self._copies[mark]).encode())
        # With its fingerprint, it is left out if a worker of ours has come across it already.
        checked = self._knows_fingerprints and not request.dont_filter
        order = self._start_order if request.meta.get("is_start_request") else self._order
        wait = take_delay(request)
        return Push(
            host=host_name(slot_key(request)),
            rank=rank(request.priority, order),
            body=new_body(self._codec.encode(request, Notes(nonce=os.urandom(5)))),
            fingerprint=shorten(fingerprint(request).hex()) if checked else b"",
            mark=mark,
            flags=PushFlag.REMEMBER,
            wait=wait,
        )
