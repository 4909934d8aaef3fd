"""Changes that wait to be sent, in order."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from scrapy_dist.store.messages import Op

_BATCH_OPS = 400  # Keeps one script short.
_FULL_OPS = 5000

OnVerdict = Callable[[int], None]
"""Is called with a messages.Verdict, or with 0 if the push was accepted."""


class Commit(NamedTuple):
    """Changes that are applied together or not at all."""

    ops: Sequence[Op]
    on_verdicts: Sequence[OnVerdict] = ()  # One for each push among the ops.
    needs_lease: bool = False  # Void if this worker loses what it holds.


class Outbox:
    def __init__(self) -> None:
        self._commits: deque[Commit] = deque()
        self.size = 0

    @property
    def has_batch(self) -> bool:
        return self.size >= _BATCH_OPS

    @property
    def full(self) -> bool:
        return self.size >= _FULL_OPS

    def add(self, commit: Commit) -> None:
        self._commits.append(commit)
        self.size += len(commit.ops)

    def take(self) -> list[Commit]:
        taken: list[Commit] = []
        stop = self.size - _BATCH_OPS
        while self._commits and self.size > stop:
            taken.append(self._commits.popleft())
            self.size -= len(taken[-1].ops)
        return taken

    def drop_leased(self, unsent: list[Commit]) -> None:
        """Keep, of `unsent` and what waits here, only what stands without a lease."""
        self._commits = deque(each for each in (*unsent, *self._commits) if not each.needs_lease)
        self.size = sum(len(commit.ops) for commit in self._commits)
