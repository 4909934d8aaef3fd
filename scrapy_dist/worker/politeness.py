"""Host limits: what the settings ask, and what is learned from each transfer."""

import logging
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from hashlib import sha256
from typing import Any

from scrapy import Request
from scrapy.http import Response
from scrapy.settings import BaseSettings

from scrapy_dist.config import Config, number
from scrapy_dist.errors import DistError
from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.worker.dispatcher import Dispatcher
from scrapy_dist.worker.jobs import Ticket
from scrapy_dist.worker.lanes import Lane
from scrapy_dist.worker.member import LINGER, Member, Part
from scrapy_dist.worker.private.downloader import Downloader, Slot, waive_delay
from scrapy_dist.worker.steering import SlotLimits

logger = logging.getLogger(__name__)

# Makes a host's first requests go one by one, until its robots.txt has been read.
_UNKNOWN_DELAY = 0.001
_MAX_HOST_BYTES = 255
_BRAKE_WINDOW = 3


def host_name(slot_key: object) -> bytes:
    name = str(slot_key).encode(errors="backslashreplace")
    return name if len(name) <= _MAX_HOST_BYTES else sha256(name).hexdigest().encode()


def limit_terms(settings: BaseSettings, config: Config, spider: Any) -> dict[str, Any]:
    """The limits that this worker brings to the run."""
    concurrency = number(settings, "CONCURRENT_REQUESTS_PER_DOMAIN", 8, minimum=1)
    delay = max(number(settings, "DOWNLOAD_DELAY", 0), float(getattr(spider, "download_delay", 0)))
    if settings.getbool("AUTOTHROTTLE_ENABLED"):
        delay = max(delay, number(settings, "AUTOTHROTTLE_START_DELAY", 0))
    least = _UNKNOWN_DELAY if config.obey_crawl_delay else 0
    try:
        host_limits = [
            (
                host_name(key),
                int(number(limits, "concurrency", concurrency, minimum=1)),
                max(number(limits, "delay", delay), least),
            )
            for key, limits in settings.getdict("DOWNLOAD_SLOTS").items()
        ]
    except DistError as error:
        raise DistError(f"In DOWNLOAD_SLOTS, {error}") from None
    return {
        "polite_fleet": config.polite_fleet,
        "concurrency": int(concurrency),
        "delay": max(delay, least),
        "host_limits": host_limits,
    }


def retry_after(response: Response) -> float:
    """The seconds of rest that the response asks for."""
    if response.status not in (429, 503):
        return 0
    text = (response.headers.get("Retry-After") or b"").decode("latin-1").strip()
    if text.replace(".", "", 1).isdecimal():
        return float(text)
    until = _http_date(text)
    # The site's clock may differ from ours.
    now = _http_date((response.headers.get("Date") or b"").decode("latin-1")) or datetime.now(UTC)
    return max(0, (until - now).total_seconds()) if until else 0


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class Pacer:
    """Keeps a lane and Scrapy's download slot for the same host in step."""

    def __init__(self, member: Member, dispatcher: Dispatcher, downloader: Downloader) -> None:
        self._member = member
        self._config = member.config
        self._dispatcher = dispatcher
        self._downloader = downloader
        self.limits = SlotLimits(downloader)

    def let_go(self, ticket: Ticket) -> None:
        assert ticket.lane
        self.limits.apply(ticket.request, ticket.lane)
        if self._config.polite_fleet:
            try:
                ticket.slot = self._downloader.slot(ticket.request)
            except Exception:
                return  # The downloader meets the same error, and fails the request.
            ticket.slot_limit = self._downloader.enforced_limit(ticket.slot)
            if ticket.lane.delay:
                waive_delay(ticket.slot)
                ticket.slot.delay = ticket.lane.delay

    def transfer_starts(self, ticket: Ticket, slot: Slot) -> None:
        ticket.transferred = True
        if (lane := ticket.lane) is None:
            return
        if self._config.obey_crawl_delay and slot.delay == _UNKNOWN_DELAY:
            slot.delay = 0
        self._learn_delay(ticket, lane, slot)
        if lane.starting or lane.delay:
            pace = ticket.slot or slot
            lane.starting, lane.next_at_is_news = False, True
            lane.next_at = max(lane.next_at, time.monotonic() + pace.download_delay())
            self._dispatcher.touch(lane, LINGER if lane.stock else 0)
            self._dispatcher.wake()

    def transfer_ends(self, ticket: Ticket, slot: Slot, response: Response | None) -> None:
        if (lane := ticket.lane) is None:
            return
        self._learn_delay(ticket, lane, slot)
        if response is not None and (rest := self.rest(ticket.request, response, lane.host)):
            lane.next_at = max(lane.next_at, time.monotonic() + rest)
        self._dispatcher.free_permit(ticket)

    def rest(self, request: Request, response: Response, host: bytes | None = None) -> float:
        """Rests the host for everyone, if the response asks for it."""
        rest = min(retry_after(response), self._config.retry_after_max)
        if rest and self._member.active:
            host = host or host_name(self._downloader.slot_key(request))
            logger.info("%r asks for a rest of %g s (Retry-After)", host.decode(), rest)
            until = self._member.link.clock.to_redis(time.monotonic() + rest)
            self._member.send(("rest", host, until), within=0)
        return rest

    def _learn_delay(self, ticket: Ticket, lane: Lane, slot: Slot) -> None:
        """AutoThrottle and others change the slot's delay; the fleet follows."""
        if self.limits.fixes_delay(lane):
            return
        if self._config.obey_crawl_delay:
            asked = self._downloader.crawl_delay(ticket.request)
            slot.delay = max(slot.delay, min(asked, self._config.retry_after_max))
        if slot is ticket.slot and slot.delay != lane.delay:
            lane.delay, lane.delay_is_news = slot.delay, True


class Brake(Part):
    """Notices when host limits are why more workers do not help."""

    def __init__(self, member: Member) -> None:
        self._member = member
        self._since = (time.monotonic(), time.process_time())
        self._interrupted = False
        self._limited = False
        self._told = False
        settings = member.crawler.settings
        names = ["DOWNLOAD_SLOTS"] if settings.getdict("DOWNLOAD_SLOTS") else []
        names += ["DIST_OBEY_CRAWL_DELAY"] if member.config.obey_crawl_delay else []
        if settings.getbool("AUTOTHROTTLE_ENABLED"):
            names.append("AUTOTHROTTLE_ENABLED")
        elif settings.getfloat("DOWNLOAD_DELAY"):
            names.append("DOWNLOAD_DELAY")
        else:
            names.append("CONCURRENT_REQUESTS_PER_DOMAIN")
        self._settings = " or ".join(names)

    def fill(self, batch: Batch) -> None:
        batch.limited_by = self._settings if self._limited else ""

    def apply(self, batch: Batch, reply: Reply) -> None:
        if not self._waits_beside_work(reply):
            self._interrupted, self._limited = True, False

    def tick(self, now: float) -> None:
        began, cpu = self._since
        if self._interrupted:
            self._since, self._interrupted = (now, time.process_time()), False
            return
        if self._limited or now - began < _BRAKE_WINDOW:
            return
        self._since = (now, time.process_time())
        mostly_idle = self._since[1] - cpu < (now - began) / 4
        if not mostly_idle or not self._waits_beside_work(self._member.latest):
            return
        self._limited = True
        self._member.poke()
        if not self._told:
            self._told = True
            logger.info(
                "Requests are waiting, but %s holds for all workers together, so more workers"
                " will not make this crawl faster. Raise the limit, or set DIST_POLITENESS ="
                ' "worker" to apply it to each worker alone.',
                self._settings,
            )

    def _waits_beside_work(self, reply: Reply) -> bool:
        member = self._member
        waits = reply.hungry and reply.queued > 0 and reply.workers > 1 and not reply.paused
        return waits and member.config.polite_fleet and not member.link.trouble
