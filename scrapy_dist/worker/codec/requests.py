"""A request as a compressed msgpack map that leaves out every field at its default."""

import zlib
from operator import attrgetter
from typing import Any, NamedTuple

from scrapy import Request, Spider
from scrapy.http import Headers

from scrapy_dist.worker.codec.classes import Classes, attributes, restore
from scrapy_dist.worker.codec.packing import pack, unpack
from scrapy_dist.worker.codec.values import Undecodable, Unencodable, Values
from scrapy_dist.worker.private.requests import BASE_STATE, identity, rebuild

MAX_BYTES = 16 * 2**20

# A field's position is its stored key, so only append.
_FIELDS: tuple[tuple[str, Any], ...] = (
    ("method", "GET"),
    ("body", b""),
    ("cookies", {}),
    ("meta", {}),
    ("encoding", "utf-8"),
    ("priority", 0),
    ("dont_filter", False),
    ("flags", []),
    ("cb_kwargs", {}),
)
_read_fields = attrgetter(*(name for name, _ in _FIELDS))
_URL, _HEADERS, _CALLBACK, _ERRBACK, _ID, _PARENT, _CLASS, _STATE, _NOTES = range(-9, 0)

# What most requests have in common. It is part of the stored format.
_DICTIONARY = (
    b"redirect_times redirect_ttl redirect_urls redirect_reasons retry_times download_timeout "
    b"download_slot _download_slot_stamp download_latency User-Agent Accept-Encoding gzip, deflate"
    b" Accept-Language Content-Type application/json application/x-www-form-urlencoded "
    b"Accept text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8 POST "
    b".php?id=.aspx.net/.co.uk/.de//wiki//blog//news//article//category//products//search?q="
    b"&sort=?page=/page//index.html.org/\xb0is_start_request\xc3\xaaparse_item\xa5parse"
    b"\xfa\xa9_callback\xfb\xa8_errback\x03\x84\xa4rule\x00\xa9link_text\xa9rule_name\xc0"
    b"\x03\x81\xa5depth\xf8\x81\xc4\x07Referer\x91\xc4http://https://www.example.com/"
)
_WINDOW = -12  # Raw deflate. A small window makes the compressor cheap to set up.


class Notes(NamedTuple):
    """What the worker needs to know of a stored request besides the request."""

    lineage: bytes = b""  # Of the request that this retry or redirect stands in for.
    nonce: bytes = b""  # Tells apart requests that are otherwise identical.
    seed: int = 0  # The drawn seed that is done when this request is.


class Codec:
    def __init__(self, spider: Spider, classes: Classes) -> None:
        self.values = Values(spider, classes)
        self._classes = classes

    def encode(self, request: Request, notes: Notes) -> bytes:
        fields: dict[int, Any] = {_URL: str(request.url)}
        if request.headers:
            fields[_HEADERS] = dict(dict.items(request.headers))
        name = ""
        try:
            for key, name in ((_CALLBACK, "callback"), (_ERRBACK, "errback")):
                if (method := getattr(request, name)) is not None:
                    fields[key] = self.values.method_name(method)
            for key, value in enumerate(_read_fields(request)):
                name, default = _FIELDS[key]
                if value != default or value.__class__ is not default.__class__:
                    fields[key] = self.values.flatten(value)
            name = "class"
            if type(request) is not Request:
                fields[_CLASS] = self._classes.name(type(request))
                if not fields[_CLASS]:
                    raise Unencodable("not one that every worker has loaded")
            name = "attribute"
            if state := _extra_state(request):
                fields[_STATE] = self.values.flatten(state)
            name = "parent_id"
            _put_identity(fields, *identity(request))
        except Unencodable as error:
            raise Unencodable(f"its {name}{error.path} is {error}") from None
        if any(notes):
            fields[_NOTES] = notes
        packed = pack(fields)
        if len(packed) > MAX_BYTES:
            raise Unencodable(f"it has {len(packed)} bytes, and the limit is {MAX_BYTES}")
        compressor = zlib.compressobj(wbits=_WINDOW, memLevel=2, zdict=_DICTIONARY)
        return compressor.compress(packed) + compressor.flush()

    def decode(self, payload: bytes) -> tuple[Request, Notes]:
        try:
            return self._decode(_read(payload))
        except Undecodable:
            raise
        except Exception as error:  # Damaged data can fail in any constructor.
            raise Undecodable(f"{type(error).__name__}: {error}") from None

    def _decode(self, stored: dict[int, Any]) -> tuple[Request, Notes]:
        inflate = self.values.inflate
        fields = {_FIELDS[key][0]: inflate(value) for key, value in stored.items() if key >= 0}
        for key, name in ((_CALLBACK, "callback"), (_ERRBACK, "errback")):
            if key in stored:
                fields[name] = self.values.method(stored[key])
        cls = self._classes.find(stored[_CLASS]) if _CLASS in stored else Request
        if not cls or not issubclass(cls, Request):
            raise Undecodable(f"this worker has not loaded a request class {stored[_CLASS]}")
        request = rebuild(cls, stored[_URL], _get_identity(stored), **fields)
        if "method" in fields:
            request.method = fields["method"]  # The constructor makes it upper case.
        if _HEADERS in stored:
            request.headers = Headers(encoding=request.encoding)
            dict.update(request.headers, stored[_HEADERS])
        if _STATE in stored:
            restore(request, inflate(stored[_STATE]))
        return request, Notes(*stored.get(_NOTES, ()))


def stored_url(payload: bytes) -> str:
    """The URL alone, which needs none of the project's code. Empty if the payload is damaged."""
    try:
        return str(_read(payload)[_URL])
    except (ValueError, LookupError, TypeError, zlib.error):
        return ""


def _read(payload: bytes) -> Any:
    return unpack(zlib.decompressobj(_WINDOW, _DICTIONARY).decompress(payload, MAX_BYTES))


def _extra_state(request: Request) -> dict[str, Any]:
    if type(request) is Request and not getattr(request, "__dict__", None):
        return {}
    return {name: value for name, value in attributes(request).items() if name not in BASE_STATE}


def _put_identity(fields: dict[int, Any], own: int | None, parent: int | None) -> None:
    if parent is not None and type(parent) is not int:
        raise Unencodable("not an integer")
    if own is not None:
        fields[_ID] = _int_bytes(own)
        if parent is not None:
            fields[_PARENT] = _int_bytes(own - parent)  # Small if one worker made both.


def _get_identity(stored: dict[int, Any]) -> tuple[int | None, int | None]:
    if _ID not in stored:
        return None, None
    own = int.from_bytes(stored[_ID], signed=True)
    return own, own - int.from_bytes(stored[_PARENT], signed=True) if _PARENT in stored else None


def _int_bytes(number: int) -> bytes:
    return number.to_bytes(number.bit_length() // 8 + 1, signed=True)
