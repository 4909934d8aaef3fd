"""Changes that wait to be sent, in order."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from scrapy_dist.store.messages import Op

_FULL_OPS = 5000
_BATCH_HOSTS = 100  # Their queues and records cost a script as much as a batch of pushes.
_NEAR = 0.01
_MAX_STRETCH = 4

OnVerdict = Callable[[int], None]
"""Is called with a messages.Verdict, or with 0 if the push was accepted."""


class Commit(NamedTuple):
    """Changes that are applied together or not at all."""

    ops: Sequence[Op]
    on_verdicts: Sequence[OnVerdict] = ()  # One for each push among the ops.
    needs_lease: bool = False  # Void if this worker loses what it holds.


def batch_size(seen: str, seen_ttl: float) -> int:
    """Few enough ops to keep one script short. With these settings a push takes more lookups."""
    return 400 // (2 if seen == "bloom" else 1) // (3 if seen_ttl else 1)


def stretch_at(round_trip: float) -> float:
    """A distant worker has few exchanges a second, so each must carry more."""
    return min(max(1, round_trip / _NEAR), _MAX_STRETCH)


class Outbox:
    def __init__(self, batch_ops: int) -> None:
        self._batch_ops = batch_ops
        self._commits: deque[Commit] = deque()
        self.size = 0

    @property
    def has_batch(self) -> bool:
        return self.size >= self._batch_ops

    @property
    def full(self) -> bool:
        return self.size >= _FULL_OPS

    def add(self, commit: Commit) -> None:
        self._commits.append(commit)
        self.size += len(commit.ops)

    def take(self, stretch: float = 1) -> list[Commit]:
        taken: list[Commit] = []
        hosts: set[bytes | int] = set()
        count = 0
        while self._commits:
            ops = self._commits[0].ops
            count += len(ops)
            # A request that goes back names only its lease, and may have a host of its own.
            hosts.update([op[1] for op in ops if op[0] in ("push", "back")])
            if taken and count / self._batch_ops + max(len(hosts) - 1, 0) / _BATCH_HOSTS > stretch:
                break
            taken.append(self._commits.popleft())
            self.size -= len(ops)
        return taken

    def drop_leased(self, unsent: list[Commit]) -> None:
        """Keep, of `unsent` and what waits here, only what stands without a lease."""
        self._commits = deque(each for each in (*unsent, *self._commits) if not each.needs_lease)
        self.size = sum(len(commit.ops) for commit in self._commits)
