from dataclasses import dataclass, field

from scrapy import Request
from scrapy.http import Headers, TextResponse


@dataclass(frozen=True)
class FetchResult:
    """What became of one registration: a response of any status, or an `error`."""

    url: str  # As registered, without credentials.
    request: Request | None = field(repr=False)  # None if the text was not a URL.
    status: int | None = None
    final_url: str | None = None  # After redirects.
    headers: Headers = field(default_factory=Headers, repr=False)
    body: bytes = field(default=b"", repr=False)
    error: str | None = None

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def text(self) -> str:
        """The body, decoded as Scrapy would."""
        return TextResponse(self.url, headers=self.headers, body=self.body).text
