"""One request of a fetch, checked and ready to send."""

from base64 import b64encode
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote_to_bytes, urlsplit

from scrapy import Request

from scrapy_dist.fetcher import wire
from scrapy_dist.fetcher.result import FetchResult
from scrapy_dist.masking import masked_url, without_credentials


@dataclass(frozen=True, slots=True)
class Registration:
    number: int
    url: str
    request: Request | None = field(default=None, repr=False)
    seed: bytes = field(default=b"", repr=False)  # Empty if there is an error.
    error: str | None = None

    @classmethod
    def refused(cls, number: int, text: str, why: str, request: Request | None = None) -> Self:
        return cls(number, masked_url(text), request, error=f"InvalidRequest: {why}")

    @property
    def ticket(self) -> bytes:
        return self.seed[: wire.TICKET_SIZE]

    def result(self, answer: bytes | None) -> FetchResult:
        if answer is None:
            return FetchResult(self.url, self.request, error=self.error)
        fields = wire.read_answer(answer)
        if "final_url" in fields:
            fields["final_url"] = without_credentials(fields["final_url"])
        return FetchResult(self.url, self.request, **fields)


def register(
    number: int, target: str | Request, user: str | None = None, password: str | None = None
) -> Registration:
    """A bad URL is no exception here: among thousands, it is one more result."""
    if not isinstance(target, str | Request):
        raise TypeError(f"Expected a URL as str or a scrapy.Request, not {type(target).__name__}.")
    text, given = (target.strip(), None) if isinstance(target, str) else (target.url, target)
    login = _login(user, password)
    if fault := _url_fault(text):
        return Registration.refused(number, text, fault, given)
    url, parts = without_credentials(text), urlsplit(text)
    if login is None and (parts.username or parts.password):
        login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
    try:
        request = given or Request(url)
        sent = request if login is None and url == text else request.replace(url=url)
        if login is not None:
            # Scrapy takes this header off a redirect to another host, port or scheme.
            sent.headers["Authorization"] = b"Basic " + b64encode(login)
        seed = wire.make_seed(number, sent)
    except (TypeError, ValueError) as error:
        return Registration.refused(number, url, str(error), given)
    if len(seed) > wire.MAX_SEED_BYTES:
        fault = f"it has {len(seed)} bytes, and the limit is {wire.MAX_SEED_BYTES}"
        return Registration.refused(number, url, fault, request)
    return Registration(number, url, request, seed)


def _login(user: str | None, password: str | None) -> bytes | None:
    if not isinstance(user, str | None) or not isinstance(password, str | None):
        raise TypeError("user and password must be of type str.")
    if user is None and password is not None:
        raise ValueError("A password needs a user.")
    if user and ":" in user:
        raise ValueError("Basic authentication allows no colon in the user.")
    return None if user is None else f"{user}:{password or ''}".encode()


def _url_fault(text: str) -> str | None:
    try:
        parts = urlsplit(text)
        if parts.scheme not in wire.SCHEMES:
            return "the URL must start with http:// or https://"
        if parts.hostname and " " not in parts.hostname and parts.port != 0:
            return None
    except ValueError:
        pass  # Its text may quote a password.
    return "the URL has no valid host and port"
