"""What can be read of a stored request without the project's code."""

import zlib
from dataclasses import dataclass, field
from typing import Any

from scrapy_dist.worker.codec.requests import _CALLBACK, _FIELDS, _HEADERS, _URL, _read


@dataclass
class Outline:
    url: str = ""
    method: str = ""
    priority: int = 0
    callback: str | None = None
    headers: dict[str, list[str]] = field(default_factory=dict)
    cookie_names: list[str] = field(default_factory=list)
    body_bytes: int = 0


def outline(payload: bytes) -> Outline:
    """Empty if the payload is damaged."""
    try:
        stored = _read(payload)
        fields = {name: stored.get(key, default) for key, (name, default) in enumerate(_FIELDS)}
        return Outline(
            url=str(stored[_URL]),
            method=str(fields["method"]),
            priority=fields["priority"] if isinstance(fields["priority"], int) else 0,
            callback=stored.get(_CALLBACK),
            headers={
                name.decode("latin-1"): [value.decode("latin-1") for value in values or ()]
                for name, values in stored.get(_HEADERS, {}).items()
            },
            cookie_names=_cookie_names(fields["cookies"]),
            body_bytes=len(fields["body"]),
        )
    except (ValueError, LookupError, TypeError, AttributeError, zlib.error):
        return Outline()


def _cookie_names(cookies: Any) -> list[str]:
    """Scrapy takes values by name, or a list with a dict for each cookie."""
    if isinstance(cookies, dict):
        return list(cookies)
    return [str(each.get("name")) for each in cookies if isinstance(each, dict)]
