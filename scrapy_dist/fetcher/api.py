from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from itertools import chain, count
from typing import Any

from scrapy import Request

from scrapy_dist.fetcher.ordering import fetch_in_order
from scrapy_dist.fetcher.registration import Registration, register
from scrapy_dist.fetcher.result import FetchResult
from scrapy_dist.fetcher.settings import as_given, fetch_settings


class Fetcher:
    """Downloads many URLs with no spider and no project, and gives their results in order.

    `settings` are Scrapy's and ours. Without a REDIS_URL there, each call runs its own server.
    """

    def __init__(
        self,
        concurrency: int | None = None,
        *,
        follow_redirects: bool | None = None,
        settings: Mapping[Any, Any] | None = None,
    ) -> None:
        self._settings = fetch_settings(as_given(settings or {}), concurrency, follow_redirects)
        self._registered: list[Registration] = []
        self._numbers = count()

    def register(
        self, url_or_request: str | Request, user: str | None = None, password: str | None = None
    ) -> None:
        """`user` and `password` are for basic authentication."""
        self._registered.append(register(next(self._numbers), url_or_request, user, password))

    def process(self) -> list[FetchResult]:
        """Fetches what is registered, and forgets it. If this raises, it stays registered."""
        registered = self._registered[:]
        results = list(self._results(registered))
        del self._registered[: len(registered)]
        return results

    def stream(self, more: Iterable[str | Request] = ()) -> Generator[FetchResult, None, None]:
        """Yields the results of what is registered, then of `more`, which is read as needed."""
        if isinstance(more, str | Request):
            raise TypeError("stream() takes an iterable of URLs or requests, not a single one.")
        added = (register(next(self._numbers), target) for target in more)
        registered, self._registered = self._registered, []
        return self._results(chain(registered, added))

    def _results(self, registrations: Iterable[Registration]) -> Generator[FetchResult, None, None]:
        with closing(fetch_in_order(registrations, self._settings)) as results:
            for _, result in results:
                yield result
