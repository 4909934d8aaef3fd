"""Waiting until the processes of a run that has ended are gone."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from scrapy_dist.errors import DistError
from scrapy_dist.signalled import watch_for_signal

logger = logging.getLogger(__name__)

T = TypeVar("T")

_LIMIT = 240  # Longer than a download may take by default.
_UNREMARKABLE = 2


def wait_for_last_run(attempt: Callable[[float], T | None], obstacle: str) -> T:
    """Calls `attempt`, with the seconds waited so far, until it returns something."""
    began, told, signalled = time.monotonic(), False, watch_for_signal()
    while (waited := time.monotonic() - began) < _LIMIT and not signalled():
        if (result := attempt(waited)) is not None:
            return result
        if waited > _UNREMARKABLE and not told:
            logger.warning("Waiting for the last run, which has ended: %s.", obstacle)
            told = True
        time.sleep(0.05)
    raise DistError(f"The last run has ended, but {obstacle}. Try later.")
