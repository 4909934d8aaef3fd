"""The thread that fetches the workers' items from Redis for the parent."""

import logging
import threading
from collections import deque
from collections.abc import Callable

from redis.exceptions import RedisError

from scrapy_dist.store.pool import Page, read_handoff
from scrapy_dist.worker.link import MAX_BACKOFF
from scrapy_dist.worker.member import Member

logger = logging.getLogger(__name__)

_PAGE = 200
_MAX_BACKLOG, _MAX_BACKLOG_BYTES = 1000, 32 * 2**20
_SHORT_PAUSE, _LONG_PAUSE = 0.04, 0.2


class Reader:
    def __init__(self, member: Member, pool: str, notify: Callable[[], None]) -> None:
        self.inbox: deque[tuple[int, bytes]] = deque()  # With their positions.
        self.done = 0  # Redis may drop the items before this position.
        self._member = member
        self._pool = pool
        self._notify = notify
        self._cursor = 0
        self._left = 0
        self._item_size = _MAX_BACKLOG_BYTES // _PAGE
        self._asked = 0
        self._empty_as_of = 0
        self._wake = threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._run, name="scrapy-dist items", daemon=True)
        self._thread.start()

    @property
    def is_behind(self) -> bool:
        backlog = self._left + len(self.inbox)
        return backlog > _MAX_BACKLOG or backlog * self._item_size > _MAX_BACKLOG_BYTES

    def ask(self) -> int:
        """Returns a ticket for `has_read`."""
        self._asked += 1
        self.wake()
        return self._asked

    def has_read(self, ticket: int) -> bool:
        """Whether all that was in Redis when the ticket was taken has reached the inbox."""
        return self._empty_as_of >= ticket

    def wake(self) -> None:
        self._wake.set()

    def close(self) -> None:
        """This waits for Redis: the crawl is over."""
        self._stopped = True
        self.wake()
        self._thread.join()
        try:
            self._read(0, last=True)
        except RedisError as error:
            logger.warning("The last items may be processed again by the next run: %s", error)

    def _read(self, count: int, last: bool = False) -> Page:
        member = self._member
        positions = {"done": self.done, "cursor": self._cursor}
        return read_handoff(
            member.store, self._pool, member.id, **positions, count=count, last=last
        )

    def _run(self) -> None:
        pause = _SHORT_PAUSE
        while not self._stopped:
            self._wake.clear()
            try:
                pause = _SHORT_PAUSE if self._fetch() else min(pause * 1.2, _LONG_PAUSE)
            except RedisError:  # The link reports outages.
                pause = MAX_BACKOFF
            self._wake.wait(pause)

    def _fetch(self) -> bool:
        """Returns whether items are flowing."""
        ticket, size = self._asked, min(_PAGE, _MAX_BACKLOG_BYTES // self._item_size + 1)
        page = self._read(size if len(self.inbox) < size else 0)
        self.inbox.extend(enumerate(page.items, page.position))
        self._cursor, self._left = page.position + len(page.items), page.left
        if page.items:
            self._item_size = sum(map(len, page.items)) // len(page.items) + 1
        answered = not page.left and ticket > self._empty_as_of
        if answered:
            self._empty_as_of = ticket
        if page.items or answered:
            self._notify()
        if page.items and page.left:
            self.wake()
        return bool(page.items or page.left)
