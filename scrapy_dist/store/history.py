"""A run's progress over time: each second of the last ten minutes, and the whole of it coarsely."""

import math
from bisect import bisect_right
from typing import NamedTuple

from scrapy_dist.store import scripts
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.messages import Op

INTERVAL = 1.0
"""Seconds between the reports of a worker that has something to report."""

RATE_WINDOW = 10.0


class Sample(NamedTuple):
    time: float  # Redis's.
    pages: float  # Responses since the run began. Stored samples have whole numbers.
    items: float
    backlog: float  # Requests queued.


class Rates(NamedTuple):
    """Changes per second."""

    pages: float = 0
    items: float = 0
    backlog: float = 0  # Negative while it shrinks.


def progress_op(pages: int, items: int, backlog: int, seconds: float) -> Op:
    """One worker's pages and items of the last `seconds`, and the crawl's backlog."""
    return ("progress", pages, items, backlog, seconds)


def read_history(store: Store) -> list[Sample]:
    """Oldest first. It reaches the present while workers are alive, and is empty before a run."""
    return _read(store, last=0)[0]


def read_rates(store: Store, window: float = RATE_WINDOW) -> Rates:
    """Over the last `window` seconds, of at most 600. All zero when no worker is at the crawl."""
    samples, live_since = _read(store, last=math.ceil(window) + 3)
    if live_since is None:
        return Rates()
    end = samples[-1].time
    return rates_between(samples, max(end - window, live_since), end)


def read_latest(store: Store) -> Sample:
    """With the run's totals. All zero before a run."""
    samples, _ = _read(store, last=1)
    return samples[-1] if samples else Sample(0, 0, 0, 0)


def sample_at(samples: list[Sample], time: float) -> Sample:
    """Interpolated."""
    index = bisect_right(samples, time, key=lambda sample: sample.time)
    before, after = samples[max(index - 1, 0)], samples[min(index, len(samples) - 1)]
    share = (time - before.time) / (after.time - before.time) if after is not before else 0
    values = (old + (new - old) * share for old, new in zip(before[1:], after[1:], strict=True))
    return Sample(time, *values)


def rates_between(samples: list[Sample], start: float, end: float) -> Rates:
    first, last = sample_at(samples, start), sample_at(samples, end)
    seconds = max(end - start, INTERVAL)
    return Rates(*((new - old) / seconds for old, new in zip(first[1:], last[1:], strict=True)))


def _read(store: Store, last: int) -> tuple[list[Sample], float | None]:
    """The samples, and since when workers have been at the run, if any are."""
    found = scripts.unpack(store.call("history", last=last))
    if not found:
        return [], None
    now, opened, live, packed = found
    samples = sorted({Sample(*scripts.unpack(each)[:4]) for each in packed})
    # Workers are silent while nothing happens, and what happened just now is yet to be reported.
    if live and now - 2 * INTERVAL > samples[-1].time:
        samples.append(samples[-1]._replace(time=now - 2 * INTERVAL))
    return samples, opened if live else None
