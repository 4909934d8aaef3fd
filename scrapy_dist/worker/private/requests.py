"""The parts of a Request that its constructor does not take."""

import time
from typing import Any

from scrapy import Request
from scrapy.utils.httpobj import urlparse_cached

_DEADLINE = "_delay_deadline"
_VERBATIM = {"verbatim_url": True}
_HAS_ID = hasattr(Request, "id")

BASE_STATE = frozenset(
    {*getattr(Request, "__slots__", ()), *getattr(Request("data:,"), "__dict__", ())}
)
"""The attributes in which a plain Request keeps its fields."""


def identity(request: Any) -> tuple[int | None, int | None]:
    """Its id and its parent's, in versions of Scrapy that have them."""
    return (request.id, request.parent_id) if _HAS_ID else (None, None)


def rebuild(
    cls: type[Request], url: str, ids: tuple[int | None, int | None], **fields: Any
) -> Request:
    """Skips a subclass's constructor and escaping the URL again: both may change fields."""
    request: Any = cls.__new__(cls)
    meta = fields.pop("meta", None)
    Request.__init__(request, "data:,", meta=_VERBATIM, **fields)
    request._url, request._meta = url, meta
    if _HAS_ID and ids[0] is not None:
        request._id, request.parent_id = ids
    return request  # type: ignore[no-any-return]


def slot_key(request: Request) -> object:
    """As the stock downloader's `get_slot_key`, where no downloader is running."""
    slot = request.meta.get("download_slot")
    chosen = slot is not None and slot != request.meta.get("_download_slot_stamp")
    return slot if chosen else urlparse_cached(request).hostname or ""


def take_delay(request: Request) -> float:
    """What is left of `meta["delay"]`, which the downloader then no longer waits for."""
    _, deadline = request.meta.pop(_DEADLINE, (0, 0))
    return max(0.0, float(deadline) - time.time())
