"""A batch's changes, sorted by where they go.

Home stores the journal before any other place sees a part of it. If its worker dies, another one
delivers it, so a batch counts whole or not at all, as on one server.
"""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from scrapy_dist.store import scripts
from scrapy_dist.store.messages import Op, Push, PushFlag

if TYPE_CHECKING:
    from scrapy_dist.store.crawl import Store

HOME = 0  # Places are numbered as in `Store.places`.

_BY_LEASE = ("ack", "back", "fail", "park")


class Leases:
    """Each place counts its own leases. The worker's numbers tell the place too."""

    def __init__(self, partitions: int) -> None:
        self._places = partitions + 1

    def outer(self, place: int, lease: int) -> int:
        return lease * self._places + place

    def inner(self, lease: int) -> tuple[int, int]:
        """The place, and its own number."""
        if lease < 0:  # An orphan's, which the worker chose.
            return 1 + lease % (self._places - 1), lease
        return lease % self._places, lease // self._places


class Journal:
    def __init__(self) -> None:
        self.ops: dict[int, list[Op]] = defaultdict(list)
        # Pushes whose fingerprint is not in their host's partition are judged first.
        self.questions: dict[int, list[Op]] = defaultdict(list)
        # For each question: the place and position of the op that stores the request.
        self.subjects: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.items: dict[bytes, list[bytes]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self.ops or self.items)

    def pack(self) -> bytes:
        return scripts.pack([self.ops, self.questions, self.subjects, self.items]) if self else b""

    @classmethod
    def unpack(cls, packed: bytes) -> "Journal":
        journal = cls()
        if packed:
            journal.ops, journal.questions, journal.subjects, journal.items = scripts.unpack(packed)
        return journal

    def drop(self, place: int, question: int) -> None:
        """The request of this question, counted from 1, is not to be stored."""
        holder, position = self.subjects[place][question - 1]
        self.ops[holder][position] = ("skip",)


class Sorted:
    """A batch's ops: those for home, the stats, and the journal of all others."""

    def __init__(self, store: "Store", leases: Leases, ops: list[Op]) -> None:
        self.journal = Journal()
        self.home: list[Op] = []
        self.stats: list[Op] = []  # A crash may cost the last second of these anyway.
        self.rests = False
        # The batch's number for each push, by the place and the order in which it is judged.
        self.asked: dict[int, list[int]] = defaultdict(list)
        self.pushed: dict[int, list[int]] = defaultdict(list)
        self._store = store
        self._leases = leases
        self._pushes = 0
        for op in ops:
            self._sort(op)

    def _sort(self, op: Op) -> None:
        name, store, parts = op[0], self._store, self.journal.ops
        if name == "push":
            self._sort_push(Push._make(op[1:]))
        elif name in _BY_LEASE:
            place, lease = self._leases.inner(op[1])
            (self.home if place == HOME else parts[place]).append((name, lease, *op[2:]))
        elif name == "item":
            self.journal.items[_encoded(op[2] if op[2:] else store.keys.items)].append(op[1])
        elif name == "stat":
            self.stats.append(op[1:])
        elif name == "settle":
            parts[store.partition_of_key(op[1]).place].append(op)
        elif name == "rest":
            parts[store.partition_of_host(op[1]).place].append(op)
            self.rests = True
        else:
            self.home.append(op)
            for partition in store.partitions if name in ("saved", "sweep") else ():
                parts[partition.place].append(op)

    def _sort_push(self, push: Push) -> None:
        self._pushes += 1
        journal, key = self.journal, push.fingerprint or push.mark
        judge = self._store.partition_of_key(key).place if key else HOME
        if push.flags & PushFlag.ORPHAN:
            holder = self._leases.inner(push.lease)[0]
        elif push.flags & PushFlag.PROVISIONAL:
            holder = judge
        else:
            holder = self._store.partition_of_host(push.host).place
        if key and judge != holder:
            journal.questions[judge].append(push[3:7])
            journal.subjects[judge].append((holder, len(journal.ops[holder])))
            self.asked[judge].append(self._pushes)
            journal.ops[holder].append(("store", *push[:3], *push[6:]))
        else:
            self.pushed[holder].append(self._pushes)
            journal.ops[holder].append(("push", *push))


def _encoded(key: Any) -> bytes:
    return key if isinstance(key, bytes) else str(key).encode()
