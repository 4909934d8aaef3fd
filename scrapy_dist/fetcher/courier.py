"""The thread that owns a fetch: it carries seeds to Redis and answers to the spool.

It goes on while the caller is busy with a result, so answers never pile up in Redis. It keeps each
seed until it is answered, so it can start over if Redis loses them.
"""

import atexit
import logging
import os
import threading
import time
from collections import deque
from contextlib import suppress

from redis.exceptions import RedisError
from scrapy.settings import Settings

from scrapy_dist.connection import address
from scrapy_dist.fetcher import backend, wire
from scrapy_dist.fetcher.process import Orders, WorkerProcess
from scrapy_dist.fetcher.settings import GIVEN, given_values
from scrapy_dist.fetcher.spool import Spool
from scrapy_dist.store.fetches import FetchStore
from scrapy_dist.store.status import read_status

logger = logging.getLogger(__name__)

_POLL = 0.02
_HURRY_BYTES = 2**20  # After a trade that brings more, the next follows at once.
_SEEDS_A_TRADE = 1000
_QUIET = 1  # Seconds without an answer, after which to see whether any can still come.
_OUTAGE_LEASES = 4
_DROPPED = (
    "Dropped: its workers died on it again and again, or a component dropped it without a word"
)


class Courier:
    def __init__(self, settings: Settings, spool: Spool, *, in_project: bool) -> None:
        self._settings = settings.copy()
        self._spool = spool
        self._in_project = in_project
        self._lease = backend.lease_of(settings)
        self._waiting: deque[bytes] = deque()  # The caller's thread only appends.
        self._sent: dict[bytes, bytes] = {}  # By ticket.
        self._news = threading.Event()
        self._closing = threading.Event()
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, name="scrapy-dist fetch", daemon=True)
        self.workers = 1

    @property
    def unanswered(self) -> int:
        return len(self._waiting) + len(self._sent)

    def submit(self, seed: bytes) -> None:
        self._waiting.append(seed)
        if self._thread.ident is None:
            atexit.register(self.close)
            self._thread.start()

    def wait(self) -> None:
        """Until there may be new answers."""
        if self._error:
            raise self._error
        self._news.wait()
        self._news.clear()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closing.set()
        # The garbage collector can close an abandoned stream from any thread.
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join()

    def _run(self) -> None:
        settings, token = self._settings, os.urandom(8).hex()
        try:
            with backend.private_redis(settings) as directory, backend.connected(settings) as redis:
                if not settings.get("DIST_JOB"):
                    settings.set("DIST_JOB", os.urandom(6).hex(), GIVEN)
                fetch = backend.fetch_store(redis, settings, token)
                orders = Orders(given_values(settings), self._in_project, token, directory)
                worker = WorkerProcess(orders)
                backend.sweep(fetch)
                backend.claim(fetch, settings)
                try:
                    self._serve(fetch, worker)
                finally:
                    worker.stop()
                    with suppress(RedisError):  # Then the next fetch sweeps it up.
                        fetch.release()
        except BaseException as error:
            self._error = error
            self._news.set()

    def _serve(self, fetch: FetchStore, worker: WorkerProcess) -> None:
        heard = checked = time.monotonic()
        troubled = False
        while not self._closing.is_set():
            pause = _POLL
            try:
                if received := self._trade(fetch, worker):
                    checked, worker.deaths = time.monotonic(), 0
                    pause = 0 if received > _HURRY_BYTES else pause
                elif self._sent and time.monotonic() - checked > _QUIET:
                    checked = time.monotonic()
                    self._answer_dropped(fetch, worker)
                heard, troubled = time.monotonic(), False
                worker.keep_running()
            except RedisError:
                if troubled and time.monotonic() - heard > _OUTAGE_LEASES * self._lease:
                    raise
                if not troubled:
                    where = address(fetch.store.client)
                    logger.warning("Redis at %s is not available. The fetch waits.", where)
                    heard, troubled = time.monotonic(), True
                pause = 0.2
            self._closing.wait(pause)

    def _trade(self, fetch: FetchStore, worker: WorkerProcess) -> int:
        """Returns how many bytes of answers came."""
        seeds = [self._waiting[at] for at in range(min(len(self._waiting), _SEEDS_A_TRADE))]
        reply = fetch.trade(self._lease, seeds)
        if reply is None:
            worker.stop()
            self._waiting.extendleft(reversed(self._sent.values()))
            self._sent.clear()
            backend.claim(fetch, self._settings)
            return 0
        for seed in seeds:
            self._sent[seed[: wire.TICKET_SIZE]] = seed
            self._waiting.popleft()
        self.workers, pieces = reply
        self._receive(pieces)
        return sum(map(len, pieces))

    def _receive(self, packed: list[bytes]) -> None:
        pieces = [piece for piece in map(wire.read_piece, packed) if piece.ticket in self._sent]
        if pieces:
            self._spool.add(pieces)
            for piece in pieces:
                if piece.last:
                    self._sent.pop(piece.ticket, None)
            self._news.set()

    def _answer_dropped(self, fetch: FetchStore, worker: WorkerProcess) -> None:
        status = read_status(fetch.store)
        if status.seeds or status.queued or status.in_flight:
            return
        suspects = list(self._sent)
        # An answer is stored with its request's end, so any that exist are there by now.
        if not self._trade(fetch, worker):
            self._receive(
                [piece for each in suspects for piece in wire.make_pieces(each, _DROPPED)]
            )
