"""Brings seeds from the user's keys to home's inbox, each exactly once.

Seeds are first set aside as a numbered parcel in their key's slot. Home takes each number once, and
only then is the parcel dropped.
"""

from typing import TYPE_CHECKING, Any

from scrapy_dist.store import scripts
from scrapy_dist.store.messages import Op
from scrapy_dist.store.transport import Call

if TYPE_CHECKING:
    from scrapy_dist.store.crawl import Store

_MAX_PARCEL = 1000


class Ferry:
    def __init__(self, store: "Store") -> None:
        self._keys = store.keys
        self._sources = [key.encode() for key in store.keys.seeds]
        self._delivered = dict.fromkeys(self._sources, 0)
        self._expected = b""
        self._first = 0
        self.parcels: list[Op] = []  # For home.
        self.owes_receipt = False
        self.seeds_outside = False
        self.wrong_key: tuple[bytes, bytes] | None = None

    def calls(self, seed_type: str, count: int) -> list[Call]:
        """Takes no seeds from beyond the first key that may have some: it is more urgent."""
        self._expected = seed_type.encode()
        counts = [min(count, _MAX_PARCEL) * (at <= self._first) for at in range(len(self._sources))]
        return [
            scripts.prepare(
                "parcel",
                [key, self._keys.beside(key, "parcel"), self._keys.beside(key, "none")],
                {"seed_type": seed_type, "count": size, "delivered": delivered},
            )
            for (key, delivered), size in zip(self._delivered.items(), counts, strict=True)
        ]

    def read(self, results: list[Any]) -> None:
        self.parcels, self.wrong_key = [], None
        self.owes_receipt = self.seeds_outside = False
        types = [type_ for type_, _, _ in results]
        self._first = types.index(self._expected) if self._expected in types else 0
        for key, (type_, number, seeds) in zip(self._sources, results, strict=True):
            if seeds:
                self.parcels.append(("parcel", key, number, seeds))
            if seeds or type_ == self._expected:
                self.seeds_outside = True
            if type_ not in (self._expected, b"none"):
                self.wrong_key = (key, type_)

    def arrived(self) -> None:
        """Home has applied `parcels`."""
        for _, key, number, _ in self.parcels:
            self._delivered[key], self.owes_receipt = number, True
        self.parcels = []
