"""What a worker and the store say to each other. Times are Redis's, in seconds."""

from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from itertools import count
from typing import Any, Literal, NamedTuple

from scrapy_dist.store import scripts
from scrapy_dist.store.entry import Claim

KEY_SIZE = 10
"""Bytes in a fingerprint or mark."""


class PushFlag(IntFlag):
    NONE = 0
    REMEMBER = 1  # Keep the mark: what made this request may be replayed.
    REPEATABLE = 2  # Accept it again if `own_mark` shows that this worker has sent it before.
    PROVISIONAL = 4  # Local request: reserve the fingerprint, store nothing.
    ORPHAN = 8  # Local request that nothing can remake: hold its URL under `lease`.


class Push(NamedTuple):
    host: bytes
    rank: bytes
    body: bytes
    fingerprint: bytes = b""
    mark: bytes = b""
    own_mark: bytes = b""
    flags: int = 0
    wait: float = 0
    lease: int = 0


class Verdict(IntEnum):
    """Why a push was not accepted."""

    DUPLICATE = 1
    RESERVED = 2  # A duplicate of a local request, which a crash may undo: do not cache it.
    ALREADY_SENT = 3  # Its mark is known: a replay, or another worker's copy.


Op = tuple[Any, ...]
"""A state change: the name of a handler in lib/ops.lua, then its arguments."""


class HostReport(NamedTuple):
    host: bytes
    permits: int  # Kept; the rest go back.
    active: int
    queued: int
    keeps_turn: bool
    next_at: float  # 0 when there is nothing new to say.
    delay: float  # Negative when there is nothing new to say.


class Grant(NamedTuple):
    host: bytes
    permits: int  # Added to those kept.
    allowed: int  # The worker's share now; it gives back what it has beyond that.
    turn: bool
    next_at: float
    delay: float
    limit: dict[bytes, float] | Literal[False]  # What the operator has set: concurrency, delay.
    claims: list[Claim]


@dataclass
class Batch:
    """One exchange. The fields are the input of exchange.lua."""

    run: int
    worker: bytes
    seq: int
    timeout: float
    ops: list[Op] = field(default_factory=list)
    hosts: list[HostReport] = field(default_factory=list)
    want: int = 0  # Requests to claim.
    slots: int = 1  # The most that this worker can download at once.
    depth: float = 0  # Spare requests per permit.
    lead: float = 0  # How long before its time a delayed host may be claimed.
    turn_length: float = 0  # How much of a delayed host's time one claim covers.
    burst: int = 0  # Extra requests per turn, for those that will not be downloaded.
    stretch: float = 1  # Times the usual number of hosts may be served.
    want_seeds: int = 0
    seed_backlog: int = 0  # Draw no seeds while this many are drawn and not done.
    seed_type: str = "list"
    cookie_cursor: int = -1  # Negative: this worker shares no cookies.
    can_lead: bool = False
    busy: bool = False
    vote: int = -1  # The epoch at which this worker agrees to finish.
    solo: int = 0  # The lease that is about to run alone.
    limited_by: str = ""
    rejoin: dict[str, Any] | bool = False
    may_leave: bool = True  # False while housekeeping needs further exchanges.
    leave: str = ""  # "empty" also ends the run if nothing and nobody is left.


@dataclass
class Reply:
    now: float
    stale: str = ""  # "lost", "expelled", "rewound" or "broken"; then only `applied` is set.
    applied: bool = False
    blocked: str = ""  # Why the batch cannot be written now. It is to be sent again.
    epoch: int = 0
    ended: str = ""
    paused: bool = False
    stopped: bool = False  # Every worker is to leave, and the run can be resumed.
    idle_for: float = -1  # Negative while the fleet has work.
    age: float = 0  # Since this run was started or resumed.
    workers: int = 0
    queued: int = 0
    leader: bool = False
    start_done: bool = False
    start_position: int = 0
    start_digest: bytes = b""
    tallies: dict[str, int] = field(default_factory=dict)
    limits_version: int = 0
    failed: int = 0
    failed_dropped: int = 0
    hungry: bool = False
    others_wait: bool = False  # Another worker is hungry.
    retry_at: float = 0
    verdicts: dict[int, int] = field(default_factory=dict)  # By push, counted from 1.
    grants: list[Grant] = field(default_factory=list)
    seeds: list[tuple[int, int, bytes]] = field(default_factory=list)  # Lease, number, data.
    seeds_left: bool = False
    wrong_seed_key: tuple[bytes, bytes] | None = None  # The key and its type.
    cookies: list[tuple[bytes, bytes]] = field(default_factory=list)
    cookie_cursor: int = 0
    forgotten: int = 0  # Changes when requests have been removed from the seen-set.
    more: bool = False  # Bounded housekeeping is unfinished: call again at once.
    still_parked: bool = False  # The op `saved` has more to drop.
    spread: Any = None  # From the home of a spread crawl, for the rest of the exchange.


def read_reply(result: list[bytes]) -> Reply:
    now, fields = scripts.unpack(result[0]), scripts.named(scripts.unpack(result[1]))
    for name in ("stale", "blocked", "ended"):
        fields[name] = fields.get(name, b"").decode()
    fields["tallies"] = scripts.named(fields.get("tallies", ()))
    fields["verdicts"] = dict(fields.get("verdicts", ()))
    fields["grants"] = read_grants(fields.get("grants", ()))
    return Reply(now, **fields)


def read_grants(grants: Any, offset: int = 0, stride: int = 1) -> list[Grant]:
    """A lease's number is multiplied by `stride`, and `offset` is added."""
    return [
        Grant._make([*terms, list(map(Claim, count(first * stride + offset, stride), bodies))])
        for *terms, first, bodies in grants
    ]
