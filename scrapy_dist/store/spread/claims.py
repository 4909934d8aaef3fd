"""Which partitions to ask for work, and for how much."""

from collections.abc import Iterable

from scrapy_dist.store.spread.summary import Summary


def has_offer(summary: Summary, now: float, lead: float) -> bool:
    rested = summary.queued and 0 < summary.rested_at <= now + lead
    return bool(summary.top or rested or 0 < summary.delayed_to <= now)


def first_quotas(view: dict[int, Summary], places: list[int], want: int) -> dict[int, int]:
    """Shares out exactly `want` among the places whose best host has the highest priority."""
    best = min((view[place].top for place in places if view[place].top), default=b"")
    # Of a host that is resting, or whose permits this worker has, the priority is not known.
    equals = [place for place in places if view[place].top in (best, b"")][:want]
    share, extra = divmod(want, len(equals) or 1)
    return {place: share + (at < extra) for at, place in enumerate(equals)}


def second_quotas(places: list[int], want: int) -> dict[int, int]:
    """Asks all that are left, even if that yields a little too much: there is no third time."""
    return {place: -(-want // len(places)) for place in places} if want > 0 else {}


def next_chance(summaries: Iterable[Summary], lead: float) -> float:
    """When a hungry worker should look again without being rung; 0 for never."""
    times = []
    for summary in summaries:
        times += [summary.rested_at - lead] if summary.rested_at and summary.queued else []
        times += [summary.delayed_to] if summary.delayed_to else []
    return min(times, default=0)
