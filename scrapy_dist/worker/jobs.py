"""What a held request leads to, kept until it can be committed with its acknowledgement."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from scrapy import Request

from scrapy_dist.masking import masked_error
from scrapy_dist.store.messages import KEY_SIZE, Batch, Op, Push, PushFlag
from scrapy_dist.worker.feeds import Feeds
from scrapy_dist.worker.member import LINGER, Member, Part
from scrapy_dist.worker.outbox import Commit, OnVerdict

if TYPE_CHECKING:
    from scrapy_dist.worker.lanes import Lane

# Past these, a job's output is sent ahead of its acknowledgement.
_MAX_PUSHES = 100
MAX_ITEMS = 1000
MAX_ITEM_BYTES = 8 * 2**20


def short_hash(*parts: bytes) -> bytes:
    return blake2b(b"".join(parts), digest_size=KEY_SIZE).digest()


def failure_record(reason: str, error: BaseException | str, url: str) -> tuple[str, str, str]:
    """What the failed list keeps."""
    text = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    return reason, masked_error(text, url)[:1000], url[:2000]


@dataclass(eq=False, slots=True)
class Job:
    """A lease, and the local requests that descend from it. Without a lease: output of start()."""

    worker: bytes  # The member's id when the job began. Under another id it is void.
    lease: int = 0
    lineage: bytes = b""  # The same in a replay. Children that no filter covers are marked by it.
    seed: int = 0  # To report as done.
    items_stored: bool = False
    open: int = 1  # Its requests, items and seeds that have not ended.
    pushes: list[tuple[Push, OnVerdict]] = field(default_factory=list)
    items: list[Op] = field(default_factory=list)
    item_bytes: int = 0
    children: Counter[bytes] | None = None
    reserved: list[bytes] = field(default_factory=list)  # Fingerprints of its local requests.
    scraped: bool = False  # An item of it is in a feed that a crash would lose.
    failure: tuple[str, str, str] | None = None
    interrupted: bool = False
    on_end: Callable[[], None] | None = None

    def child_mark(self, identity: bytes) -> bytes:
        self.children = self.children or Counter()
        self.children[identity] += 1
        return short_hash(self.lineage, identity, str(self.children[identity]).encode())

    def fail(self, reason: str, error: BaseException | str, url: str) -> None:
        self.failure = self.failure or failure_record(reason, error, url)


@dataclass(eq=False, slots=True)
class Ticket:
    """One request on its way through this worker."""

    request: Request
    job: Job
    stored: bool = False  # It is the job's own request, not a local one.
    suspect: bool = False
    lane: "Lane | None" = None  # Set while it has a permit.
    slot: Any = None
    slot_limit: int = 0
    taken_at: float = 0
    slow: bool = False  # Its host was known to be slow when it was let go.
    transferred: bool = False
    result: object = None
    unanswered: bool = False  # A middleware closed the spider: no callback or errback runs.


class Ledger(Part):
    """Ends jobs, and streams the output of those that are large or slow."""

    def __init__(self, member: Member, feeds: Feeds) -> None:
        self._member = member
        self._feeds = feeds
        self._with_pushes: set[Job] = set()
        self._lingering: set[Job] = set()
        self.open_jobs = 0
        self.patience: Callable[[], float] = lambda: LINGER

    def begin(self, **fields: Any) -> Job:
        self.open_jobs += 1
        return Job(self._member.id, **fields)

    def is_void(self, job: Job) -> bool:
        return job.worker != self._member.id

    def add_push(self, job: Job, push: Push, on_verdict: OnVerdict) -> None:
        job.pushes.append((push, on_verdict))
        self._with_pushes.add(job)
        if len(job.pushes) >= _MAX_PUSHES:
            self._commit(job, [], replayable=True)

    def add_item(self, job: Job, op: Op, size: int, *, for_feed: bool = False) -> None:
        if (job.items_stored and not for_feed) or self.is_void(job):
            return
        job.items.append(op)
        job.item_bytes += size
        if len(job.items) > MAX_ITEMS or job.item_bytes > MAX_ITEM_BYTES:
            self._member.commit(Commit(job.items, needs_lease=True))
            job.items, job.item_bytes = [], 0

    def release(self, job: Job) -> None:
        """One of the things that kept the job open has ended."""
        job.open -= 1
        if job.open:
            return
        if self.is_void(job):
            return
        self.open_jobs -= 1
        if job.interrupted:
            job.pushes = []
            # Reservations would make duplicates of what the replay yields.
            self._settle(job, seen=False)
            self._commit(job, [("back", job.lease)] if job.lease else [], replayable=True)
        else:
            self._finish(job)
        if job.on_end:
            job.on_end()

    def _finish(self, job: Job) -> None:
        ops, parked = job.items, job.scraped and not job.failure
        if job.failure:
            # A retry must be able to make its local requests again.
            self._settle(job, seen=False)
            ops.append(("fail", job.lease, *job.failure))
        elif parked:
            ops.append(self._feeds.park(job.lease, job.reserved))
        else:
            ops += self._settle(job, seen=True)
            ops += [("ack", job.lease)] if job.lease else []
        ops += [("seed_done", job.seed)] if job.seed else []
        self._commit(job, ops, replayable=parked or bool(job.failure))

    def _settle(self, job: Job, *, seen: bool) -> list[Op]:
        """Settles the job's reservations. Returns the last few, to go with its ending."""
        ops: list[Op] = [("settle", fingerprint, seen) for fingerprint in job.reserved]
        if seen and len(ops) <= _MAX_PUSHES:
            return ops
        if seen:  # What they led to must be stored before they count as seen.
            self._commit(job, job.items[:], replayable=True)
            job.items.clear()
        for first in range(0, len(ops), _MAX_PUSHES):
            self._member.commit(Commit(ops[first : first + _MAX_PUSHES], needs_lease=True))
        return []

    def _commit(self, job: Job, last: list[Op], *, replayable: bool) -> None:
        """Sends the job's pushes, then `last`."""
        self._with_pushes.discard(job)
        pushes, job.pushes = job.pushes, []
        ops: list[Op] = [
            ("push", *(push._replace(flags=push.flags | PushFlag.REMEMBER) if replayable else push))
            for push, _ in pushes
        ]
        within = 0 if not self.open_jobs else self.patience() if pushes else LINGER
        commit = Commit(ops + last, [on_verdict for _, on_verdict in pushes], needs_lease=True)
        self._member.commit(commit, within)

    def tick(self, now: float) -> None:
        for job in self._lingering & self._with_pushes:
            self._commit(job, [], replayable=True)
        self._lingering = set(self._with_pushes)

    def fill(self, batch: Batch) -> None:
        batch.busy |= self.open_jobs > 0

    def reset(self, why: str) -> None:
        self._with_pushes.clear()
        self.open_jobs = 0
