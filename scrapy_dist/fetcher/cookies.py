from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http import Response

_HISTORY = "fetch_cookies"


class OwnCookies:
    """Keeps a registration's cookies through its redirects, and from all other registrations.

    They travel in `meta`, so they reach any worker and are gone with the request.
    """

    def __init__(self, stock: CookiesMiddleware) -> None:
        self._stock = stock

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(CookiesMiddleware.from_crawler(crawler))

    def process_request(self, request: Request) -> None:
        history = request.meta.get(_HISTORY, ())
        if not history and not request.cookies:
            return
        request.meta.pop("cookiejar", None)
        self._stock.jars.clear()
        for url, sent, received in history:
            earlier = Request(url, cookies=sent)
            self._stock.process_request(earlier)
            self._stock.process_response(earlier, Response(url, headers={"Set-Cookie": received}))
        self._stock.process_request(request)

    def process_response(self, request: Request, response: Response) -> Response:
        received = response.headers.getlist("Set-Cookie")
        if received or request.cookies:
            step = (request.url, request.cookies, received)
            request.meta[_HISTORY] = [*request.meta.get(_HISTORY, ()), step]
        return response
