"""Scrapy's default fingerprint, without parsing URLs that are already canonical."""

import re
from functools import cache
from hashlib import sha1

from scrapy import Request
from scrapy.utils.request import fingerprint

# A lower-case host, and a path without dot segments in which nothing is or needs to be escaped.
_CANONICAL = re.compile(
    r"https?://[a-z0-9-]+(?:\.[a-z0-9-]+)*(?::(?!80/|443/)[1-9][0-9]{1,3}[0-9]?)?"
    r"(?=/)(?:/[\w-][\w.,-]*)*/?",
    re.ASCII,
)


def is_plain(request: Request) -> bool:
    """Whether the URL is all that the default fingerprinter would read."""
    if request.method != "GET" or request.body:
        return False
    meta = request.meta
    return "verbatim_url" not in meta and "download_handler" not in meta


def plain_fingerprint(request: Request) -> bytes:
    if _CANONICAL.fullmatch(request.url) and _formula_holds():
        return _by_formula(request.url)
    return fingerprint(request)


def _by_formula(url: str) -> bytes:
    text = f'{{"body": "", "headers": {{}}, "method": "GET", "url": "{url}"}}'
    return sha1(text.encode(), usedforsecurity=False).digest()


@cache
def _formula_holds() -> bool:
    url = "https://example.com:8080/a_b/C-1,2.html"
    return _by_formula(url) == fingerprint(Request(url))
