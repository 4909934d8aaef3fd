import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Self

from redis import Redis
from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings
from scrapy.utils.asyncio import is_asyncio_available
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from scrapy.utils.misc import load_object
from scrapy.utils.serialize import ScrapyJSONEncoder
from twisted.internet.threads import deferToThread

from scrapy_dist import defaults
from scrapy_dist.components import Component
from scrapy_dist.config import fill_key
from scrapy_dist.connection import address
from scrapy_dist.worker.member import Member, any_member
from scrapy_dist.worker.private.invocation import is_inspection
from scrapy_dist.worker.renamed import overrides

default_serialize = ScrapyJSONEncoder().encode

# Where `_process_item` leaves each key and item that is to go with the acknowledgement.
_entries: ContextVar[list[tuple[str, Any]] | None] = ContextVar("entries", default=None)


class RedisPipeline(Component):
    """Puts each item on the list `<spider>:items` as JSON, with its request's acknowledgement."""

    key: str = defaults.PIPELINE_KEY
    serialize: Callable[[Any], str | bytes] = staticmethod(default_serialize)

    def __init__(
        self,
        server: Redis | None = None,
        key: str | None = None,
        serialize_func: Callable[[Any], str | bytes] | None = None,
    ) -> None:
        if server is not None:
            self.server = server
        self.key = key or self.key
        self.serialize = serialize_func or self.serialize

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls.from_settings(crawler.settings)

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self:
        options = {"key": settings["REDIS_ITEMS_KEY"]} if settings.get("REDIS_ITEMS_KEY") else {}
        if serializer := settings.get("REDIS_ITEMS_SERIALIZER"):
            options["serialize_func"] = load_object(serializer)
        return cls._build(settings, **options)

    def open_spider(self, spider: Spider | None = None) -> None:
        _ = self._member  # A refusal must come before the crawl.

    def item_key(self, item: Any, spider: Spider) -> str:
        if self.key == defaults.PIPELINE_KEY and self._member:
            return self._member.config.keys.items
        return fill_key("REDIS_ITEMS_KEY", self.key, spider.name)

    def process_item(self, item: Any, spider: Spider | None = None) -> Any:
        if self._inspecting:
            return item
        spider = spider or getattr(self.crawler, "spider", None)
        if self._may_block:
            work = deferred_from_coro(self._process_in_thread(item, spider))
            return maybe_deferred_to_future(work)
        return self._commit(*self._collect(item, spider))

    def _process_item(self, item: Any, spider: Spider) -> Any:
        """An override runs in a thread, so it may wait for Redis."""
        key, data = self.item_key(item, spider), self.serialize(item)
        if (entries := _entries.get()) is None:
            self.server.rpush(key, data)
        else:
            entries.append((key, data))
        return item

    @cached_property
    def _inspecting(self) -> bool:
        return is_inspection()

    @cached_property
    def _member(self) -> Member | None:
        """None if items do not go through the crawl's own Redis."""
        if self.crawler is None or self._inspecting:
            return None
        member = any_member(self.crawler)
        return member if address(self.server) == address(member.store.client) else None

    @cached_property
    def _may_block(self) -> bool:
        return self._member is None or overrides(self, "_process_item")

    async def _process_in_thread(self, item: Any, spider: Any) -> Any:
        if is_asyncio_available():
            return self._commit(*await asyncio.to_thread(self._collect, item, spider))
        return self._commit(*await deferToThread(self._collect, item, spider))

    def _collect(self, item: Any, spider: Any) -> tuple[Any, list[tuple[str, Any]]]:
        entries: list[tuple[str, Any]] = []
        token = _entries.set(entries if self._member else None)
        try:
            return self._process_item(item, spider), entries
        finally:
            _entries.reset(token)

    def _commit(self, item: Any, entries: list[tuple[str, Any]]) -> Any:
        for key, serialized in entries:
            assert self._member
            # Refuses here what would make Redis refuse the whole batch.
            name, data = (bytes(self._encode(part)) for part in (key, serialized))
            op = ("item", data) if key == self._member.config.keys.items else ("item", data, name)
            if worker := getattr(self.crawler, "dist_worker", None):
                worker.commit_with_request(op, len(data))
            else:
                self._member.send(op)
        return item

    @cached_property
    def _encode(self) -> Callable[[Any], Any]:
        return self.server.get_encoder().encode
