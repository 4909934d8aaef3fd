"""What each worker holds."""

from collections import defaultdict
from dataclasses import dataclass
from typing import cast

from scrapy_dist.store import scripts
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.entry import Claim

_WORKER_BYTES = 12
_CANDIDATES = 4  # The first leases may be seeds, or end before they are read.


@dataclass
class Holding:
    count: int = 0
    since: float | None = None  # When it was given its oldest request, by Redis's clock.
    payload: bytes = b""  # Of that request.


def read_holdings(store: Store) -> dict[bytes, Holding]:
    """By the worker's id."""
    holdings: dict[bytes, Holding] = defaultdict(Holding)
    for place in store.places:
        leases: dict[bytes, list[int]] = defaultdict(list)
        for field in cast("list[bytes]", place.client.hkeys(place.keys["held"])):
            leases[field[:_WORKER_BYTES]].append(int(field[_WORKER_BYTES:]))
        for worker, numbers in leases.items():
            holdings[worker].count += len(numbers)
        first = [b"%b%d" % (w, n) for w in leases for n in sorted(leases[w])[:_CANDIDATES]]
        entries = place.client.hmget(place.keys["held"], first) if first else []
        for field, packed in zip(first, entries, strict=True):
            holding = holdings[field[:_WORKER_BYTES]]
            match scripts.unpack(cast("bytes", packed)) if packed else None:
                case [_, _, _, bytes(body), since] if not holding.since or since < holding.since:
                    holding.since, holding.payload = since, Claim(0, body).payload
    return holdings
