"""When an elastic pool grows or shrinks."""

from scrapy_dist.pool.messages import Report

_STRAINED = 0.75
_GROW_AFTER = 0.5  # Seconds for which every worker has been saturated.
_SPARE = 0.4  # One may go if the others would still be less loaded than this.
_SHRINK_AFTER = 3


class Sizer:
    def __init__(self) -> None:
        self._asked = 0
        self._trend = 0
        self._since = 0.0

    def decide(
        self, now: float, workers: list[Report], *, room: int, asked: int, queued: bool, ready: bool
    ) -> int:
        """How many workers to add, at most `room`, or -1 to retire one.

        `asked` counts all requests for a sibling so far. `queued`: requests wait. `ready`: some
        of them for nothing but a worker.
        """
        wanted, self._asked = min(asked - self._asked, room), asked
        trend = 0
        if wanted > 0 or not workers or not all(each.member for each in workers):
            pass  # Wait and see what a newcomer changes.
        elif queued and all(_is_saturated(each, ready) for each in workers):
            trend = 1 if room > 0 else 0
        elif sum(max(each.strain, each.fullness) for each in workers) < _SPARE * (len(workers) - 1):
            trend = -1
        if trend != self._trend:
            self._trend, self._since = trend, now
        if trend and now - self._since >= (_GROW_AFTER if trend > 0 else _SHRINK_AFTER):
            self._since = now
            return trend
        return max(wanted, 0)


def _is_saturated(worker: Report, ready: bool) -> bool:
    # A strained worker may hold all of a host's permits, and be too slow to use them.
    return worker.strain >= _STRAINED or (ready and not worker.hungry)
