"""Carries one worker's journals to the partitions and to the user's keys."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from scrapy_dist.store import scripts
from scrapy_dist.store.messages import Op
from scrapy_dist.store.spread import Rounds
from scrapy_dist.store.spread.journal import Journal, Leases
from scrapy_dist.store.transport import Call

if TYPE_CHECKING:
    from scrapy_dist.store.crawl import Store

Answers = dict[int, dict[str, Any]]
"""Results of partition.lua, by place."""


class Delivery:
    """For the worker itself, or for one that finishes what it left."""

    def __init__(self, store: "Store", run: int, worker: bytes, *, own: bool) -> None:
        self.worker = worker
        self.run = run
        self.terms: dict[str, Any] = {}  # What home has said: its time, and more.
        self.stale = ""  # As in `Reply.stale`.
        self.despite_full = not own
        self._store = store
        self._places = store.places
        self._own = own
        self._step = 0
        self._confirmed: dict[int, int] = {}  # The last step of each place, to notice a rewind.
        self._written: set[bytes] = set()

    def judge(self, journal: Journal, seq: int) -> Rounds[dict[int, dict[int, int]]]:
        """Drops the requests that another partition knows. Returns the verdicts, by place."""
        asks = {
            place: {"number": 2 * seq, "questions": questions}
            for place, questions in journal.questions.items()
        }
        answers = yield from self.call(asks)
        verdicts = {place: dict(answer["verdicts"]) for place, answer in answers.items()}
        for place, rejected in verdicts.items():
            for question in rejected:
                journal.drop(place, question)
        return verdicts

    def parts(self, journal: Journal, seq: int) -> Answers:
        return {place: {"number": 2 * seq + 1, "ops": ops} for place, ops in journal.ops.items()}

    def outside(self, journal: Journal, seq: int, stats: list[Op]) -> list[Call]:
        calls = [self._deliver(key, number=seq, items=each) for key, each in journal.items.items()]
        if stats:
            calls.append(self.deliver_stats(seq, stats))
        return calls

    def deliver_stats(self, seq: int, stats: list[Op]) -> Call:
        return self._deliver(self._store.keys.stats.encode(), number=seq, stats=stats, run=self.run)

    def call(self, inputs: Answers, also: Iterable[Call] = ()) -> Rounds[Answers]:
        """One round. A place that no longer knows the worker is left out, and sets `stale`."""
        self._step += self._own
        common = {"run": self.run, "worker": self.worker, "step": self._step, **self.terms}
        calls = [
            self._places[place].prepare(
                "partition",
                {**common, **argument, "after": self._confirmed.get(place, 0)},
                despite_full=self.despite_full,
            )
            for place, argument in inputs.items()
        ]
        calls += also
        answers: Answers = {}
        for place, result in zip(inputs, (yield calls) if calls else (), strict=False):
            answer = scripts.named(scripts.unpack(result))
            if "stale" not in answer:
                answers[place], self._confirmed[place] = answer, self._step
            elif self.stale != "lost":
                self.stale = answer["stale"].decode()
        return answers

    def take_back(self, leases: Leases, *, died: bool, solo: int) -> Rounds[None]:
        """Fences the worker in every partition, and queues again what it holds there."""
        solo_place, solo = leases.inner(solo)
        terms = {"run": self.run, "worker": self.worker, "now": self.terms["now"], "died": died}
        left = self._store.partitions
        while left:
            done = yield [
                each.prepare("take_back", {**terms, "solo": solo * (each.place == solo_place)})
                for each in left
            ]
            left = [each for each, is_done in zip(left, done, strict=True) if not is_done]

    def forget(self) -> list[Call]:
        """Deletes the receipts of a worker whose journals nobody can deliver again."""
        return [self._deliver(key, last=True) for key in list(self._written)]

    def _deliver(self, key: bytes, **argument: Any) -> Call:
        self._written.add(key)
        beside = (self._store.keys.beside(key, name) for name in ("receipts", "stat_rules", "none"))
        argument["worker"] = self.worker
        return scripts.prepare("deliver", [key, *beside], argument, despite_full=self.despite_full)
