"""Working for a fetch that another process owns."""

import time
from contextlib import suppress

from redis.exceptions import RedisError
from scrapy.settings import Settings

from scrapy_dist.connection import address
from scrapy_dist.errors import DistError
from scrapy_dist.fetcher import backend
from scrapy_dist.fetcher.process import Orders, WorkerProcess
from scrapy_dist.fetcher.settings import adopt_terms, given_values

_POLL = 0.2
_GRACE = 5


def help_fetch(settings: Settings) -> None:
    """Runs a worker until the fetch named by DIST_JOB is over."""
    with backend.connected(settings) as client:
        fetch = backend.fetch_store(client, settings)
        deadline = time.monotonic() + backend.lease_of(settings)
        while (terms := fetch.terms()) is None:
            if time.monotonic() > deadline:
                raise DistError(
                    f"No fetch named {settings['DIST_JOB']!r} is running on Redis at"
                    f" {address(client)}."
                )
            time.sleep(_POLL)
        adopt_terms(settings, terms)
        worker = WorkerProcess(Orders(given_values(settings), in_project=True))
        try:
            while True:
                with suppress(RedisError):  # An outage is not the end.
                    if fetch.terms() is None:
                        break
                    worker.keep_running()
                time.sleep(_POLL)
        except KeyboardInterrupt:
            worker.stop(_GRACE)
            raise
        finally:
            worker.stop()
            with suppress(RedisError):  # The owner may have died, or left before we joined.
                fetch.release()
