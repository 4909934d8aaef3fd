"""Questions put to the web server's log."""

import json
import statistics
from collections import Counter
from itertools import pairwise


def each_once(pages):
    return Counter(f"/{number}" for number in range(pages))


def paths(items):
    return Counter(item["path"] for item in items)


def bag(values):
    """For comparing without regard to order."""
    return Counter(json.dumps(value, sort_keys=True) for value in values)


def shares(log):
    return {name: count / len(log) for name, count in Counter(hit.worker for hit in log).items()}


def gaps(log):
    return [later - earlier for earlier, later in pairwise(sorted(hit.start for hit in log))]


def assert_paced(log, delay):
    # On a loaded machine a request can be held up between the worker and the server's log, which
    # shortens the next gap. It cannot shorten the whole.
    assert statistics.median(gaps(log)) >= 0.95 * delay
    assert sum(gaps(log)) >= delay * (len(log) - 1) - 0.2


def time_by_open(log):
    """For each number of requests open at once, the seconds spent so."""
    events = sorted([(hit.start, 1) for hit in log] + [(hit.end, -1) for hit in log if hit.end])
    seconds, open_ = Counter(), 0
    for (moment, change), (following, _) in pairwise(events):
        open_ += change
        seconds[open_] += following - moment
    return seconds


def most_open(log):
    return max(time_by_open(log))
