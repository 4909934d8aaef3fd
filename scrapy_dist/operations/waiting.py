"""Waiting for a crawl, through outages of Redis."""

import math
import time
from collections.abc import Iterator

from redis import exceptions

from scrapy_dist.operations.status import damage
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.status import Survey, count_seeds

_INTERVAL = 0.2
# After an outage all workers look dead, until they have reported again.
_GRACE = 3
_OUTAGES = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
)


def wait_for_end(
    store: Store, timeout: float | None = None, *, idle: bool = False, upcoming: bool = False
) -> str:
    """Returns complete, damaged, closed, unfinished, timeout or, if asked for, idle.

    `upcoming`: what a crawl without workers has come to is not the end that is waited for.
    """
    first, was_idle = None, False
    for survey in _surveys(store, timeout):
        mark = (survey.home.get("run"), survey.home.get("opened"))
        first = first or (mark, upcoming or not survey.home)
        if not survey.live and first == (mark, True):
            continue
        first = (mark, False)
        # Twice in a row, as a seed that is being drawn shows nowhere for a moment.
        is_idle = idle and survey.state == "idle" and not count_seeds(store)
        if is_idle and was_idle:
            return "damaged" if damage(survey) else "idle"
        was_idle = is_idle
        if survey.live:
            continue
        if survey.state == "finished":
            return "damaged" if damage(survey) else "complete"
        return "closed" if survey.state == "closed" else "unfinished"
    return "timeout"


def wait_for_drain(store: Store, timeout: float | None = None) -> bool:
    """Whether the workers that are there now have left in time. Newer ones resume the crawl."""
    leaving = None
    for survey in _surveys(store, timeout):
        present = {member.id for member in survey.live if not member.passive}
        leaving = present if leaving is None else leaving & present
        if not leaving:
            return True
    return False


def _surveys(store: Store, timeout: float | None) -> Iterator[Survey]:
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    yield Survey(store)
    trusted_at = 0.0
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(_INTERVAL, left))
        try:
            survey = Survey(store)
        except _OUTAGES:
            trusted_at = time.monotonic() + _GRACE
            continue
        if time.monotonic() >= trusted_at:
            yield survey
