"""Who may see and steer the crawls."""

import hmac
import re
from email.message import Message
from http import HTTPStatus
from ipaddress import ip_address

from scrapy_dist.errors import DistError

TOKEN_VARIABLE = "DIST_WEB_TOKEN"
_TOKEN = re.compile(r"[!-~]{16,512}")
_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9.]+))(?::[0-9]+)?")

RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Guard:
    def __init__(self, address: str, token: str | None) -> None:
        """`address` is the IP address that the server is to listen on."""
        if token and not _TOKEN.fullmatch(token):
            raise DistError(
                f"{TOKEN_VARIABLE} must be 16 to 512 ASCII characters, without spaces."
                " `openssl rand -hex 16` makes such a token."
            )
        if not token and not _is_loopback(address):
            raise DistError(
                f"Other machines can reach {address}, so the dashboard needs a token there. Put"
                f" one in the environment: export {TOKEN_VARIABLE}=$(openssl rand -hex 16)"
            )
        self._token = token

    def check_host(self, headers: Message) -> None:
        """Any site can point a name of its own at 127.0.0.1, and would then be our origin."""
        host = _HOST_HEADER.fullmatch(headers.get("Host", "").lower())
        if not self._token and not (host and _is_loopback(host[1] or host[2])):
            raise Refusal(
                HTTPStatus.FORBIDDEN,
                f"Open the dashboard as localhost or 127.0.0.1, or start it with {TOKEN_VARIABLE}.",
            )

    def check_access(self, headers: Message) -> None:
        if _is_from_other_site(headers):
            raise Refusal(HTTPStatus.FORBIDDEN, "Requests from another site's page are refused.")
        scheme, _, offered = headers.get("Authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer"
            and hmac.compare_digest(offered.strip().encode(errors="replace"), self._token.encode())
        ):
            raise Refusal(HTTPStatus.UNAUTHORIZED, "Send the token: Authorization: Bearer <token>")


def _is_from_other_site(headers: Message) -> bool:
    # Browsers send this over HTTPS and to loopback. Unlike Host, a proxy leaves it as it is.
    if site := headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != headers.get("Host")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
