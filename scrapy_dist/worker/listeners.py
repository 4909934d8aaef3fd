"""Threads that block on Redis, so that an idle worker wakes at once without polling."""

import threading
from collections.abc import Callable

from redis.exceptions import RedisError

from scrapy_dist.connection import SOCKET_TIMEOUT
from scrapy_dist.store.crawl import Store
from scrapy_dist.worker.link import MAX_BACKOFF

_BLOCK = SOCKET_TIMEOUT - 1
_POLL = 0.5


class Listener:
    """While armed, repeats `wait` until it is true. Then it disarms and calls `notify`."""

    def __init__(self, wait: Callable[[], object], notify: Callable[[], None]) -> None:
        self._wait = wait
        self._notify = notify
        self._armed = threading.Event()
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name="scrapy-dist listener", daemon=True).start()

    def arm(self) -> None:
        self._armed.set()

    def stop(self) -> None:
        self._stopped.set()
        self._armed.set()

    def _run(self) -> None:
        while self._armed.wait() and not self._stopped.is_set():
            try:
                found = self._wait()
            except RedisError:  # The link reports outages.
                self._stopped.wait(MAX_BACKOFF)
                continue
            if found and not self._stopped.is_set():
                self._armed.clear()
                self._notify()


def wait_for_bell(store: Store, worker: bytes) -> object:
    return store.client.blpop([store.keys.bell(worker)], _BLOCK)


def wait_for_seeds(store: Store, seed_type: str, *, can_block: bool) -> object:
    keys = store.keys.seeds
    if can_block and seed_type == "list" and len(keys) == 1:
        try:
            # Moving the head to where it already is waits for it without taking it.
            return store.client.blmove(keys[0], keys[0], _BLOCK, "LEFT", "LEFT") is not None
        except RedisError as error:
            if "WRONGTYPE" not in str(error):
                raise
    threading.Event().wait(_POLL)
    return store.client.exists(*keys)
