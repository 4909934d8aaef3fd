"""Drives the rounds of a spread crawl's exchange."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING

from redis.exceptions import ResponseError

from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.store.spread import Rounds
from scrapy_dist.store.spread.session import Session
from scrapy_dist.store.transport import Call

if TYPE_CHECKING:
    from scrapy_dist.store.crawl import Store


class Exchanger:
    """Remembers the round that failed, so that a repeat of the batch goes on from there."""

    def __init__(self, store: "Store") -> None:
        self._store = store
        self._session: Session | None = None
        self._under_way: tuple[Batch, Rounds[Reply], list[Call]] | None = None

    def exchange(self, batch: Batch) -> Reply:
        began = time.monotonic()
        if self._session is None or self._session.worker != batch.worker:
            self._session = Session(self._store, batch, self._session)
        if self._under_way is None or self._under_way[0] is not batch:
            rounds = self._session.exchange(batch)
            self._under_way = (batch, rounds, next(rounds))
        try:
            while True:
                _, rounds, calls = self._under_way
                self._under_way = (batch, rounds, rounds.send(self._store.transport.run(calls)))
        except ResponseError as error:
            if not str(error).startswith("BLOCKED "):
                raise
            return Reply(now=0, blocked=str(error).removeprefix("BLOCKED "))
        except StopIteration as end:
            self._under_way = None
            # The caller sets its clock by the middle of this call, not of the round to home.
            now = (began + time.monotonic()) / 2 + self._session.clock_offset
            reply: Reply = end.value
            return replace(reply, now=now)
