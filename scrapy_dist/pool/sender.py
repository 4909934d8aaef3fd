"""A worker's items on their way to the parent, through Redis."""

import logging
from typing import Any

from scrapy import signals
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from scrapy_dist.store.messages import Batch
from scrapy_dist.store.pool import handoff_key
from scrapy_dist.worker.codec.packing import pack, unpack
from scrapy_dist.worker.codec.values import Unencodable, Values
from scrapy_dist.worker.member import Part
from scrapy_dist.worker.private.scraper import divert_items
from scrapy_dist.worker.worker import Worker

logger = logging.getLogger(__name__)


def pack_item(values: Values, item: Any, url: str) -> bytes:
    return pack([url, values.flatten(item)])


def unpack_item(values: Values, packed: bytes) -> tuple[Any, str]:
    url, flat = unpack(packed)
    return values.inflate(flat), url


class Sender(Part):
    def __init__(self, worker: Worker, pool: str) -> None:
        self.lost = 0
        self._worker = worker
        self._member = worker.member
        self._key = handoff_key(worker.member.config.keys, pool)
        self._held = False
        self._waiting: list[Deferred[None]] = []
        divert_items(worker.member.crawler, self._take)

    def hold(self, held: bool) -> None:
        """While held, no work is claimed, and items wait with the requests that made them."""
        was_held, self._held = self._held, held and self._member.close_reason is None
        if was_held and not self._held:
            waiting, self._waiting = self._waiting, []
            for each in waiting:
                each.callback(None)
            self._member.poke()

    def fill(self, batch: Batch) -> None:
        if self._held:
            batch.want = batch.want_seeds = 0

    def closing(self, reason: str) -> None:
        self.hold(False)

    async def _take(self, item: Any, response: Any) -> None:
        if not self._member.active:
            return  # As with its requests: the run is gone, and that has been logged.
        self._worker.limits.note_item()
        try:
            packed = pack_item(self._worker.values, item, getattr(response, "url", ""))
        except Unencodable as error:
            await self._refuse(item, response, f"item{error.path} is {error}")
            return
        if self._held:
            self._waiting.append(Deferred())
            await maybe_deferred_to_future(self._waiting[-1])
        self._worker.commit_with_request(("item", packed, self._key), len(packed), for_feed=True)

    async def _refuse(self, item: Any, response: Any, why: str) -> None:
        self.lost += 1
        logger.error(
            "An item from %s cannot go to the parent process: %s. Its request goes to the failed"
            " list. Convert the value, add its class to DIST_TYPES, or use --pipelines workers.",
            *(response or "start()", why),
        )
        crawler = self._member.crawler
        await crawler.signals.send_catch_log_async(
            signals.item_error,
            item=item,
            response=response,
            spider=crawler.spider,
            failure=Failure(Unencodable(why)),  # type: ignore[no-untyped-call]
        )
