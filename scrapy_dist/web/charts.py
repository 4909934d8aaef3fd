"""Turns the history into evenly spaced points."""

import math

from scrapy_dist.store.history import Sample, rates_between, sample_at

_POINTS = 150
_SMOOTHING = 5  # Workers report out of step with each other, so a single second is ragged.

Chart = dict[str, list[float]]


def chart(samples: list[Sample], seconds: float = math.inf) -> Chart:
    """Columns of time, pages/s, items/s and backlog, over the history's last `seconds`."""
    columns: Chart = {"time": [], "pages": [], "items": [], "backlog": []}
    if not samples:
        return columns
    first, end = samples[0].time, samples[-1].time
    start = max(first, end - seconds)
    step = max(math.ceil((end - start) / _POINTS), 1)
    # On multiples of the step, so that the past keeps its shape from one reading to the next.
    for time in [*range(math.ceil(start / step) * step, math.ceil(end - step), step), end]:
        rates = rates_between(samples, max(time - max(step, _SMOOTHING), first), time)
        values = (time, rates.pages, rates.items, sample_at(samples, time).backlog)
        for column, value in zip(columns.values(), values, strict=True):
            column.append(round(value, 3))
    return columns
