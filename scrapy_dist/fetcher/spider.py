from functools import cached_property
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response

from scrapy_dist.fetcher import wire
from scrapy_dist.fetcher.backlog import Backlog
from scrapy_dist.fetcher.settings import SPIDER
from scrapy_dist.masking import masked_error

_TICKET = "fetch_ticket"


class FetchSpider(Spider):
    """Answers each seed once, with its response or its error."""

    name = SPIDER

    @cached_property
    def _backlog(self) -> Backlog:
        return Backlog(self.crawler.dist_worker)  # type: ignore[attr-defined]

    def make_request_from_data(self, data: bytes) -> Request | None:
        ticket = data[: wire.TICKET_SIZE]
        try:
            request = wire.read_seed(data)
        except Exception as error:  # As a bad seed it would be logged, credentials and all.
            self._answer(ticket, f"InvalidRequest: {error}")
            return None
        request.meta[_TICKET], request.errback = ticket, self.failed
        if "Cookie" in request.headers:  # The cookie middleware would replace it.
            request.meta["dont_merge_cookies"] = True
        return request

    def parse(self, response: Response, **kwargs: Any) -> None:
        self._answer(response.meta[_TICKET], response)

    def failed(self, failure: Any) -> None:
        request = failure.request  # After a redirect, its URL may hold a login.
        self._answer(request.meta[_TICKET], masked_error(_describe(failure.value), request.url))

    def _answer(self, ticket: bytes, outcome: Response | str) -> None:
        for piece in wire.make_pieces(ticket, outcome):
            self._backlog.send(piece)


def _describe(error: BaseException) -> str:
    # Twisted wraps what went wrong, such as a bad certificate, in a list of failures.
    reasons = getattr(error, "reasons", None) or getattr(error.__cause__, "reasons", ())
    text = "; ".join(f"{type(each.value).__name__}: {each.value}" for each in reasons)
    return f"{type(error).__name__}: {text or error}"
