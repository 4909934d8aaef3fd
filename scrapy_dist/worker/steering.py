"""A worker's side of `scrapy dist pause`, `stop` and `limit`."""

import logging

from scrapy import Request

from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.worker.lanes import Lane
from scrapy_dist.worker.member import Member, Part
from scrapy_dist.worker.private.downloader import Downloader

logger = logging.getLogger(__name__)


class Steering(Part):
    """Says in the log why the worker stands still or leaves."""

    def __init__(self, member: Member) -> None:
        self._member = member
        self._paused = False
        self._stopped = False

    def apply(self, batch: Batch, reply: Reply) -> None:
        if reply.stopped and not self._stopped:
            self._stopped = True
            logger.info("The crawl was stopped with `scrapy dist stop`. It can be resumed.")
        if reply.paused == self._paused:
            return
        self._paused = reply.paused
        if reply.paused:
            logger.info("The crawl is paused. `scrapy dist resume` lets it go on.")
        else:
            logger.info("The crawl is no longer paused.")
            self._member.poke()  # This batch asked for no work.


class SlotLimits:
    """Puts the operator's limits on Scrapy's slots, which would keep to the settings' own."""

    def __init__(self, downloader: Downloader) -> None:
        self._downloader = downloader
        self._replaced: dict[bytes, dict[str, float]] = {}  # The slot's own values, by host.

    def apply(self, request: Request, lane: Lane) -> None:
        if not lane.limit and lane.host not in self._replaced:
            return
        try:
            slot = self._downloader.slot(request)
        except Exception:
            return  # The downloader meets the same error, and fails the request.
        old_delay = slot.delay
        for name, value in self._replaced.pop(lane.host, {}).items():
            setattr(slot, name, value)
        for key, value in (lane.limit or {}).items():
            name = key.decode()
            self._replaced.setdefault(lane.host, {})[name] = getattr(slot, name)
            setattr(slot, name, value)
        if slot.delay < old_delay:
            self._downloader.retime(slot)

    def fixes_delay(self, lane: Lane) -> bool:
        """Whether the slot's delay says nothing of the host, as it is or was the operator's."""
        return b"delay" in (lane.limit or ()) or "delay" in self._replaced.get(lane.host, ())
