"""Feeds a fetch no faster than its results are taken, and puts them back in order."""

from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path

from scrapy.settings import Settings

from scrapy_dist.config import number
from scrapy_dist.fetcher.courier import Courier
from scrapy_dist.fetcher.registration import Registration
from scrapy_dist.fetcher.result import FetchResult
from scrapy_dist.fetcher.spool import Spool

WINDOW = 1000  # The fewest requests to keep in Redis, so that workers have a choice of hosts.
_WINDOWS_AHEAD = 20  # How far others may go on while the next result is slow to come.
_MAX_SEED_BYTES = 32 * 2**20


def fetch_in_order(
    registrations: Iterable[Registration],
    settings: Settings,
    *,
    in_project: bool = False,
    spool_path: Path | None = None,
) -> Generator[tuple[int, FetchResult], None, None]:
    """Each result with the number of its registration. Numbers must not repeat."""
    concurrency = int(number(settings, "CONCURRENT_REQUESTS", 0))
    source, has_more = iter(registrations), True
    line: deque[Registration] = deque()
    line_bytes = 0
    with (
        closing(Spool(spool_path)) as spool,
        closing(Courier(settings, spool, in_project=in_project)) as courier,
    ):
        while has_more or line:
            is_ready = bool(line) and (not line[0].seed or line[0].ticket in spool.complete)
            window = max(WINDOW, 4 * concurrency * courier.workers)
            has_room = (
                courier.unanswered < window
                and len(line) < (window if is_ready else window * _WINDOWS_AHEAD)
                and line_bytes < _MAX_SEED_BYTES
            )
            if has_more and has_room:
                if (added := next(source, None)) is None:
                    has_more = False
                else:
                    line.append(added)
                    line_bytes += len(added.seed)
                    if added.seed and added.ticket not in spool.complete:
                        courier.submit(added.seed)
            elif not is_ready:
                courier.wait()
            if is_ready:
                first = line.popleft()
                line_bytes -= len(first.seed)
                yield first.number, first.result(spool.answer(first.ticket) if first.seed else None)
                spool.discard(first.ticket)  # Only now has the caller stored it.
