"""A worker's side of `scrapy dist pause`, `stop` and `limit`."""

import logging
import math

from scrapy import Request

from scrapy_dist.store.messages import Batch, Grant, Reply
from scrapy_dist.worker.lanes import Lane
from scrapy_dist.worker.member import Member, Part
from scrapy_dist.worker.private.downloader import Downloader, Slot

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
        self._put(slot, lane.host, lane.limit or {})

    def shorten_delays(self, grants: list[Grant]) -> None:
        """Requests that wait in a slot may hold all permits, so that no `apply` is coming."""
        for grant in grants:
            if grant.limit or grant.host in self._replaced:
                limit, slot = grant.limit or {}, self._downloader.open_slot(grant.host)
                own = self._replaced.get(grant.host, {}).get("delay", math.inf)
                if slot and limit.get(b"delay", own) < slot.delay:
                    self._put(slot, grant.host, limit)

    def fixes_delay(self, lane: Lane) -> bool:
        """Whether the slot's delay says nothing of the host, as it is or was the operator's."""
        return b"delay" in (lane.limit or ()) or "delay" in self._replaced.get(lane.host, ())

    def _put(self, slot: Slot, host: bytes, limit: dict[bytes, float]) -> None:
        old_delay = slot.delay
        for name, value in self._replaced.pop(host, {}).items():
            setattr(slot, name, value)
        for key, value in limit.items():
            name = key.decode()
            self._replaced.setdefault(host, {})[name] = getattr(slot, name)
            setattr(slot, name, value)
        if slot.delay < old_delay:
            self._downloader.retime(slot)
