"""Lets any number of tabs and scrapers cost Redis as much as one."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from scrapy_dist.errors import DistError

T = TypeVar("T")

_SHORTEST, _LONGEST = 1.0, 30.0
_REST_PER_READ = 10  # What is slow to read is read less often.


class Cached(Generic[T]):
    """Callers that come during a read wait for it, and share its result or its error."""

    def __init__(self, read: Callable[[], T], shortest: float = _SHORTEST) -> None:
        self._read = read
        self._shortest = shortest
        self._lock = threading.Lock()
        self._expires = 0.0
        self._error: str | None = None

    def get(self) -> T:
        with self._lock:
            if time.monotonic() >= self._expires:
                self._refresh()
            if self._error is not None:
                raise DistError(self._error)
            return self._value

    def expire(self) -> None:
        with self._lock:
            self._expires = 0

    def _refresh(self) -> None:
        started = time.monotonic()
        try:
            self._value, self._error = self._read(), None
            rest = max((time.monotonic() - started) * _REST_PER_READ, self._shortest)
        except DistError as error:
            self._error, rest = str(error), _SHORTEST
        self._expires = time.monotonic() + min(rest, _LONGEST)
