"""A bulk fetch: a crawl that exists only while its owner keeps renewing a lease."""

import json
from typing import Any, cast

from scrapy_dist.store.crawl import Store

BACKLOG_TALLY = "backlog"
"""Bytes in the items list. Workers add to it, and fetch_trade.lua takes off."""

_SWEEP_STEP = 10


class FetchStore:
    def __init__(self, store: Store, token: str = "") -> None:
        """`token` identifies the owner. Everyone else has none."""
        self.store = store
        self._token = token
        self._turn = 0
        self._job = str(store.keys.job)
        self._index = f"{store.keys.prefix}:fetches"

    def claim(self, lease: float, terms: dict[str, Any]) -> bool:
        """Start it anew. False if it has another owner."""
        if not self.store.call(
            "fetch_claim", token=self._token, lease=lease, terms=json.dumps(terms)
        ):
            return False
        self.store.client.sadd(self._index, self._job)
        self._turn = 0
        return True

    def trade(self, lease: float, seeds: list[bytes]) -> tuple[int, list[bytes]] | None:
        """The number of workers, and some items. None if anything may have been lost."""
        reply = self.store.call(
            "fetch_trade", token=self._token, lease=lease, turn=self._turn, seeds=seeds
        )
        self._turn += 1
        return (reply[0], reply[1]) if reply else None

    def terms(self) -> dict[str, Any] | None:
        terms = self.store.call("fetch_terms")
        return json.loads(terms) if terms else None

    def release(self) -> None:
        """Delete its keys, if it is ours or nobody's."""
        if self.store.call("fetch_release", token=self._token):
            self.store.client.srem(self._index, self._job)

    def some_jobs(self) -> list[str]:
        """Names of fetches under the same prefix, with an owner or not."""
        names = cast("list[bytes]", self.store.client.srandmember(self._index, _SWEEP_STEP))
        return [name.decode() for name in names]
