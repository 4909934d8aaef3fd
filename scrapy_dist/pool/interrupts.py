"""Counts Ctrl-C and SIGTERM. The third ends the process, and so does a second that is stuck."""

import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

from scrapy_dist.pool.child import STOP_SIGNALS

_ECHO = 0.1  # A wrapper such as `timeout` signals the process, and then its whole group.
_STOP_TIME = 5


class Interrupts:
    def __init__(self, notify: Callable[[int], None]) -> None:
        self.count = 0
        self.signal = 0
        self._notify = notify
        self._last = 0.0
        self._previous: dict[int, Any] = {}
        self._third = threading.Timer(_STOP_TIME, lambda: os.kill(os.getpid(), self.signal))

    def install(self) -> None:
        if threading.current_thread() is threading.main_thread():
            self._previous = {each: signal.signal(each, self._handle) for each in STOP_SIGNALS}

    def restore(self) -> None:
        self._third.cancel()
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def _handle(self, number: int, _frame: object) -> None:
        if time.monotonic() - self._last < _ECHO:
            return
        self.count, self.signal, self._last = self.count + 1, number, time.monotonic()
        if self.count == 2:
            self._third.start()
        elif self.count > 2:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        self._notify(self.count)
