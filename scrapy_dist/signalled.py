"""Lets a wait that blocks the event loop notice Ctrl-C and SIGTERM."""

import signal
from collections.abc import Callable


def watch_for_signal() -> Callable[[], bool]:
    """Scrapy's handler leaves the stopping to the event loop, but replaces itself at once."""
    handler = signal.getsignal(signal.SIGTERM)
    return lambda: signal.getsignal(signal.SIGTERM) != handler
