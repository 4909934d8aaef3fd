"""The thread that talks to Redis, so that the event loop never waits for it."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from redis.exceptions import OutOfMemoryError, RedisError

from scrapy_dist.connection import address
from scrapy_dist.errors import DistError
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.worker.express import Express
from scrapy_dist.worker.waiting import from_thread

logger = logging.getLogger(__name__)

_FIRST_BACKOFF = 0.02
MAX_BACKOFF = 1.0  # Shorter than the grace that workers get after an outage.
_STUCK_AFTER = 300  # An event loop that is silent for this long will not finish what it holds.


class Clock:
    """Converts between Redis's time and ours, by the quickest of the recent round trips."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, float]] = deque(maxlen=32)
        self.round_trip = self._offset = 0.0

    def sample(self, sent: float, received: float, redis_time: float) -> None:
        self._samples.append((received - sent, redis_time - (sent + received) / 2))
        self.round_trip, self._offset = min(self._samples)

    def to_redis(self, monotonic: float) -> float:
        return monotonic + self._offset

    def to_local(self, redis_time: float) -> float:
        return redis_time - self._offset


class Link:
    """Sends one batch at a time, until it is answered. Between batches it keeps the heartbeat."""

    def __init__(
        self, store: Store, last: Batch, on_reply: Callable[[], None], on_news: Callable[[], None]
    ) -> None:
        self.clock = Clock()
        self.replies: SimpleQueue[Reply] = SimpleQueue()
        self._loop_seen = time.monotonic()
        self.trouble = ""
        self._store = store
        self._last = last
        self._epoch = -1
        self._on_reply = on_reply
        self._thread_on_reply = from_thread(on_reply)
        self._thread_on_news = from_thread(on_news)
        self._batches: SimpleQueue[Batch | None] = SimpleQueue()
        self._express = Express(store, self._express_reply, self._batches.put)
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name="scrapy-dist link", daemon=True).start()

    def send(self, batch: Batch) -> None:
        if self._express.takes(batch):
            self._last = batch
        else:
            self._batches.put(batch)

    def tick(self, now: float) -> None:
        self._loop_seen = now
        self._express.tick(now)

    def use_thread(self) -> None:
        """Let the thread take over what is under way. Replies then come without the event loop."""
        self._express.give_up()

    def _express_reply(self, reply: Reply) -> None:
        self._epoch = reply.epoch
        self.replies.put(reply)
        self._on_reply()

    def stop(self) -> None:
        self.use_thread()
        self._stopped.set()
        self._batches.put(None)

    def _run(self) -> None:
        interval = min(self._last.timeout / 5, 3)
        while not self._stopped.is_set():
            try:
                batch = self._batches.get(timeout=interval)
            except Empty:
                if self._beat():
                    self._thread_on_news()
                continue
            if batch and (reply := self._exchange(batch)):
                self.replies.put(reply)
                self._thread_on_reply()

    def _beat(self) -> bool:
        if time.monotonic() - self._loop_seen > _STUCK_AFTER:
            return False
        last = self._last
        with suppress(RedisError, DistError):
            return self._store.beat(last.run, last.worker, last.timeout, self._epoch)
        return True  # The exchange that follows deals with the error.

    def _exchange(self, batch: Batch) -> Reply | None:
        self._last, backoff = batch, _FIRST_BACKOFF
        while True:
            sent = time.monotonic()
            try:
                reply = self._store.exchange(batch)
                trouble = reply.blocked and f"cannot be written to: {reply.blocked}"
            except OutOfMemoryError:
                trouble = "is full (maxmemory): give it more memory or delete keys"
            except RedisError as error:
                trouble = f"is not available: {str(error).rstrip('.')}"
            except Exception:
                logger.exception("An exchange with Redis cannot be completed")
                return Reply(now=0, stale="broken")
            if trouble and backoff == _FIRST_BACKOFF and time.monotonic() - sent < 1:
                backoff *= 2  # One dropped connection is not worth a word.
                continue
            self._report(trouble)
            if not trouble:
                self.clock.sample(sent, time.monotonic(), reply.now)
                self._epoch = reply.epoch
                return reply
            if self._stopped.wait(backoff):
                return None
            backoff = min(backoff * 2, MAX_BACKOFF, batch.timeout / 5)
            # Home may be up while a partition is away.
            if "not available" not in trouble or self._store.is_spread:
                self._beat()

    def _report(self, trouble: str) -> None:
        where = address(self._store.client)
        if trouble and not self.trouble:
            logger.warning("Redis at %s %s. The crawl waits and keeps trying.", where, trouble)
        elif self.trouble and not trouble:
            logger.warning("Redis at %s works again. The crawl goes on.", where)
        self.trouble = trouble
