"""Takes a request from Scrapy and decides how it reaches the queue, by where it came from."""

import logging
import os
from collections import deque
from functools import partial

from scrapy import Request, signals
from scrapy.settings import BaseSettings

from scrapy_dist.store.entry import Order, new_body, rank
from scrapy_dist.store.messages import Push, PushFlag, Verdict
from scrapy_dist.worker.codec.requests import Codec, Notes
from scrapy_dist.worker.codec.values import Unencodable
from scrapy_dist.worker.dispatcher import Dispatcher
from scrapy_dist.worker.filtering import Filter
from scrapy_dist.worker.jobs import Job, Ledger, Ticket, short_hash
from scrapy_dist.worker.member import Member, Part
from scrapy_dist.worker.outbox import Commit, OnVerdict
from scrapy_dist.worker.politeness import host_name
from scrapy_dist.worker.private.downloader import Downloader
from scrapy_dist.worker.private.requests import take_delay
from scrapy_dist.worker.renamed import queue_class_order
from scrapy_dist.worker.waiting import later

logger = logging.getLogger(__name__)

_REMEMBERED_FROM_HANDLERS = 10_000


def identity(request: Request) -> bytes:
    """What makes two unfiltered requests copies of each other."""
    return short_hash(f"{request.method} {request.url} ".encode(errors="replace"), request.body)


def queue_orders(settings: BaseSettings) -> tuple[Order, Order]:
    """For ordinary requests and for start requests."""
    if chosen := queue_class_order(settings):
        return chosen, chosen

    def is_fifo(name: str) -> bool:
        return "fifo" in str(settings.get(name)).lower()

    fifo = is_fifo("SCHEDULER_MEMORY_QUEUE") or is_fifo("SCHEDULER_DISK_QUEUE")
    ordinary = Order.FIFO if fifo else Order.LIFO
    if not settings.get("SCHEDULER_START_MEMORY_QUEUE"):
        return ordinary, ordinary
    return ordinary, Order.START_FIFO if is_fifo(
        "SCHEDULER_START_MEMORY_QUEUE"
    ) else Order.START_LIFO


class Intake(Part):
    """Each `from_` method returns False for a request that is known to be a duplicate."""

    def __init__(
        self,
        member: Member,
        ledger: Ledger,
        dispatcher: Dispatcher,
        codec: Codec,
        filter_: Filter,
        downloader: Downloader,
    ) -> None:
        self._member = member
        self._crawler = member.crawler
        self._ledger = ledger
        self._dispatcher = dispatcher
        self._codec = codec
        self._filter = filter_
        self._downloader = downloader
        self._order, self._start_order = queue_orders(member.crawler.settings)
        self._warned = False
        self._next_orphan = -1  # Redis numbers its own leases upwards.
        self._from_handlers: deque[Push] = deque(maxlen=_REMEMBERED_FROM_HANDLERS)
        self.unfiltered_from_handlers = 0

    def from_job(self, request: Request, job: Job, *, replaces: bool = False) -> bool:
        """A child of the job's request, or the retry or redirect that `replaces` it."""
        if self._ledger.is_void(job):
            return True  # Whoever has its parent now will make it.
        if (fingerprint := self._check(request)) is None:
            return False
        notes = Notes(lineage=job.lineage if replaces else b"")
        push = self._prepare(
            request, fingerprint, notes, items_stored=replaces and job.items_stored
        )
        if not push.body:
            job.open += 1
            self._reserve(request, push, job)
            return True
        if not fingerprint and not replaces:
            push = push._replace(mark=job.child_mark(identity(request)))
        self._ledger.add_push(job, push, partial(self._judged, request))
        return True

    def from_seed(self, request: Request, job: Job) -> bool:
        if self._ledger.is_void(job):
            return True
        if (fingerprint := self._check(request)) is None:
            return False
        push = self._prepare(request, fingerprint, Notes(seed=job.seed), order=Order.FRONT)
        if push.body:
            seed, job.seed = job.seed, 0  # The request now answers for it.
            self._ledger.add_push(job, push, partial(self._judged, request, seed=seed))
        else:
            job.open += 1
            self._reserve(request, push, job)
        return True

    def from_start(self, request: Request, *, leads: bool, repeatable: bool) -> Job | bool:
        """Returns the job that runs it, if it is local and this worker leads."""
        # Not through the cache: every worker would count the same duplicates.
        if (fingerprint := self._check(request, remember=False)) is None:
            return False
        push = self._prepare(request, fingerprint, Notes())
        if push.body:
            push = self._once(push, request, b"start", leads=leads, repeatable=repeatable)
            self._send(push, partial(self._judged, request), needs_lease=True)
        elif leads and repeatable:
            job = self._ledger.begin(lineage=short_hash(identity(request), os.urandom(8)))
            self._reserve(request, push, job)
            return job
        return True

    def from_elsewhere(self, request: Request, *, every_worker: bool) -> bool:
        """From a signal handler or a timer. `every_worker`: all of them send a copy."""
        if (fingerprint := self._check(request)) is None:
            return False
        push = self._prepare(request, fingerprint, Notes())
        if not fingerprint and every_worker:
            push = self._once(push, request, b"handler", leads=True, repeatable=True)
            self.unfiltered_from_handlers += 1
        if push.body:
            if push.fingerprint or push.mark:
                self._from_handlers.append(push)
            self._send(push, partial(self._judged, request))
            return True
        self._next_orphan -= 1
        url, flags = request.url.encode(errors="replace"), push.flags | PushFlag.ORPHAN
        push = push._replace(body=url[:2000], flags=flags, lease=self._next_orphan)
        self._send(push, partial(self._adopt, request, push))
        return True

    def reset(self, why: str) -> None:
        self._filter.forget_all()
        if why == "rewound":  # No replay would make these again.
            for push in self._from_handlers:
                again = push._replace(flags=push.flags & ~PushFlag.REPEATABLE)
                self._send(again, lambda verdict: None)

    def _check(self, request: Request, *, remember: bool = True) -> bytes | None:
        if request.meta.pop("skip_dupefilter_once", False) or request.dont_filter:
            return b""
        fingerprint = self._filter.check(request, remember=remember)
        if fingerprint is None:
            self._filter.log(request)
        return fingerprint

    def _prepare(
        self,
        request: Request,
        fingerprint: bytes,
        notes: Notes,
        *,
        order: Order | None = None,
        items_stored: bool = False,
    ) -> Push:
        """The body is empty if the request must stay local."""
        wait = take_delay(request)
        if order is None:
            order = self._start_order if request.meta.get("is_start_request") else self._order
        if not fingerprint:
            notes = notes._replace(nonce=os.urandom(5))
        try:
            body = new_body(self._codec.encode(request, notes), items_stored=items_stored)
        except Unencodable as error:
            body = b""
            self._note_local(request, error)
        host = host_name(self._downloader.slot_key(request))
        return Push(host, rank(request.priority, order), body, fingerprint, wait=wait)

    def _once(
        self, push: Push, request: Request, source: bytes, *, leads: bool, repeatable: bool
    ) -> Push:
        """The first copy from any worker counts. A repeat counts only from the leader."""
        mark = short_hash(source, push.fingerprint or identity(request))
        return push._replace(
            mark=mark,
            own_mark=short_hash(mark, self._member.id) if leads else b"",
            flags=PushFlag.REMEMBER | (PushFlag.REPEATABLE if repeatable else 0),
        )

    def _send(self, push: Push, on_verdict: OnVerdict, needs_lease: bool = False) -> None:
        commit = Commit([("push", *push)], [on_verdict], needs_lease)
        self._member.commit(commit, self._dispatcher.patience())

    def _judged(self, request: Request, verdict: int, seed: int = 0) -> None:
        crawler = self._crawler
        if not verdict:
            crawler.stats.inc_value("scheduler/enqueued")
            return
        if seed:
            self._member.send(("seed_done", seed))
        if verdict == Verdict.RESERVED:
            self._filter.forget(request)
        if verdict != Verdict.ALREADY_SENT:
            self._filter.log(request)
            crawler.signals.send_catch_log(
                signals.request_dropped, request=request, spider=crawler.spider
            )

    def _reserve(self, request: Request, push: Push, job: Job) -> None:
        """Runs a local request as part of the job, unless it is a duplicate."""

        def judged(verdict: int) -> None:
            self._judged(request, verdict)
            if verdict:
                self._ledger.release(job)
                return
            if push.fingerprint:
                job.reserved.append(push.fingerprint)
            self._run_here(request, push, job)

        if push.fingerprint:
            self._send(push._replace(flags=PushFlag.PROVISIONAL), judged, needs_lease=True)
        else:
            judged(0)

    def _adopt(self, request: Request, push: Push, verdict: int) -> None:
        self._judged(request, verdict)
        if not verdict:
            job = self._ledger.begin(lease=push.lease, lineage=os.urandom(10))
            self._run_here(request, push, job)

    def _run_here(self, request: Request, push: Push, job: Job) -> None:
        add = partial(self._dispatcher.add, push.host, Ticket(request, job))
        later(push.wait, add) if push.wait else add()

    def _note_local(self, request: Request, error: Unencodable) -> None:
        self._crawler.stats.inc_value("scheduler/unserializable")
        if not self._warned:
            self._warned = True
            logger.warning(
                "%s cannot go to another worker: %s. It runs on this one, and is made again from"
                " its parent after a crash. Further such requests are only counted, in"
                " scheduler/unserializable.",
                *(request, error),
            )
