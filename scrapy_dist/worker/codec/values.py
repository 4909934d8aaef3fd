"""Turns values into what msgpack carries without loss, and back.

None, booleans, floats, text, bytes, 64-bit integers and dicts with text keys stand for themselves.
Everything else is a list that starts with a tag.
"""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, Flag
from fractions import Fraction
from pathlib import PosixPath, PurePosixPath
from types import MethodType
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from lxml.etree import _ElementUnicodeResult
from scrapy import Spider

from scrapy_dist.worker.codec.classes import Classes, attributes, restore

MAX_DEPTH = 64

_PLAIN = frozenset({type(None), bool, float, str, bytes})
_TEXT = frozenset({str})
_FACTORIES = (None, list, dict, set, int, float, str)


class Unencodable(Exception):
    """The value would not come back the same. `path` leads to the culprit."""

    def __init__(self, why: str) -> None:
        super().__init__(why)
        self.path = ""


class Undecodable(Exception):
    """This worker's code cannot rebuild what is stored."""


def _pairs(mapping: Any) -> list[Any]:
    return [part for pair in mapping.items() for part in pair]


def _mapping(parts: Any) -> dict[Any, Any]:
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _clock(value: datetime | time) -> tuple[Any, ...]:
    return (value.hour, value.minute, value.second, value.microsecond, value.tzinfo, value.fold)


def _zone_key(zone: ZoneInfo) -> tuple[str]:
    if zone.key is None:
        raise Unencodable("a time zone read from a file")
    return (zone.key,)


def _defaultdict_parts(value: Any) -> list[Any]:
    if value.default_factory not in _FACTORIES:
        raise Unencodable("a defaultdict with its own factory")
    return [_FACTORIES.index(value.default_factory), *_pairs(value)]


# A type, its parts, and how to build it from a list of them. The position is the stored tag, so
# only append.
_KINDS: list[tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = [
    (list, iter, list),
    (tuple, iter, tuple),
    (set, iter, set),
    (frozenset, iter, frozenset),
    (dict, _pairs, _mapping),
    (int, lambda v: (hex(v),), lambda p: int(p[0], 16)),
    (bytearray, lambda v: (bytes(v),), lambda p: bytearray(b"" + p[0])),
    (complex, lambda v: (v.real, v.imag), lambda p: complex(*p)),
    (Decimal, lambda v: (str(v),), lambda p: Decimal(*p)),
    (Fraction, lambda v: (v.numerator, v.denominator), lambda p: Fraction(*p)),
    (UUID, lambda v: (v.bytes,), lambda p: UUID(bytes=p[0])),
    (date, lambda v: (v.year, v.month, v.day), lambda p: date(*p)),
    (time, _clock, lambda p: time(*p[:-1], fold=p[-1])),
    (datetime, lambda v: (v.date(), v.timetz()), lambda p: datetime.combine(*p)),
    (timedelta, lambda v: (v.days, v.seconds, v.microseconds), lambda p: timedelta(*p)),
    (timezone, lambda v: v.__getinitargs__(), lambda p: timezone(*p)),
    (ZoneInfo, _zone_key, lambda p: ZoneInfo(*p)),
    (range, lambda v: (v.start, v.stop, v.step), lambda p: range(*p)),
    (OrderedDict, _pairs, lambda p: OrderedDict(_mapping(p))),
    (Counter, _pairs, lambda p: Counter(_mapping(p))),
    (defaultdict, _defaultdict_parts, lambda p: defaultdict(_FACTORIES[p[0]], _mapping(p[1:]))),
    (deque, lambda v: (v.maxlen, *v), lambda p: deque(p[1:], p[0])),
    (PosixPath, lambda v: (str(v),), lambda p: PosixPath(*p)),
    (PurePosixPath, lambda v: (str(v),), lambda p: PurePosixPath(*p)),
]
_TAGS = {kind[0]: tag for tag, kind in enumerate(_KINDS)}
_METHOD, _ENUM, _NAMED_TUPLE, _RECORD = range(-4, 0)


class Values:
    def __init__(self, spider: Spider, classes: Classes) -> None:
        self._spider = spider
        self._classes = classes
        self._method_names: dict[Any, str] = {}

    def flatten(self, value: Any, depth: int = 0) -> Any:
        cls = type(value)
        if cls in _PLAIN or (cls is int and -(2**63) <= value < 2**64):
            return value
        if depth > MAX_DEPTH:
            raise Unencodable(f"nested more than {MAX_DEPTH} deep, or circular")
        if cls is dict and _TEXT.issuperset(map(type, value)):
            return self._flatten_fields(value, depth + 1)
        if (tag := _TAGS.get(cls)) is not None:
            return [tag, *(self.flatten(part, depth + 1) for part in _KINDS[tag][1](value))]
        if cls is _ElementUnicodeResult:  # CrawlSpider's link_text: text tied to a parsed page.
            return str(value)
        if cls is MethodType:
            return [_METHOD, self.method_name(value)]
        name = self._classes.name(cls)
        if name and isinstance(value, Enum):
            return [
                _ENUM,
                name,
                self.flatten(value.value if isinstance(value, Flag) else value.name),
            ]
        if name and _is_named_tuple(cls) and not getattr(value, "__dict__", None):
            return [_NAMED_TUPLE, name, self.flatten(tuple(value), depth)]
        if name and self._classes.is_record(cls):
            return [_RECORD, name, self._flatten_fields(attributes(value), depth + 1)]
        raise Unencodable(f"of type {cls.__module__}.{cls.__qualname__}")

    def _flatten_fields(self, fields: dict[str, Any], depth: int) -> dict[str, Any]:
        flat = {}
        for key, value in fields.items():
            try:
                flat[key] = self.flatten(value, depth)
            except Unencodable as error:
                error.path = f"[{key!r}]{error.path}"
                raise
        return flat

    def inflate(self, flat: Any) -> Any:
        if type(flat) is dict:
            return {key: self.inflate(value) for key, value in flat.items()}
        if type(flat) is not list:
            return flat
        tag, *parts = map(self.inflate, flat)
        if tag >= 0:
            return _KINDS[tag][2](parts)
        if tag == _METHOD:
            return self.method(*parts)
        cls, state = self._classes.find(parts[0]), parts[1]
        if cls and tag == _ENUM and issubclass(cls, Enum):
            return cls(state) if issubclass(cls, Flag) else cls[state]
        if cls and tag == _NAMED_TUPLE and _is_named_tuple(cls):
            return tuple.__new__(cls, state)
        if cls and tag == _RECORD and self._classes.is_record(cls):
            return restore(cls.__new__(cls), state)
        raise Undecodable(f"this worker has not loaded a class {parts[0]} that may be rebuilt")

    def method_name(self, method: Any) -> str:
        if getattr(method, "__self__", None) is not self._spider or type(method) is not MethodType:
            raise Unencodable("not a method of the spider")
        function = method.__func__
        if function not in self._method_names:
            # Its own name may be a decorator's, or mangled. Only the class is the same everywhere.
            cls = type(self._spider)
            names = (name for name in dir(cls) if getattr(cls, name, None) is function)
            self._method_names[function] = next(names, "")
        name = self._method_names[function]
        if not name or getattr(self._spider, name) != method:
            raise Unencodable("not a method of the spider's class")
        return name

    def method(self, name: str) -> Any:
        method = None if name.startswith("__") else getattr(self._spider, name, None)
        if type(method) is not MethodType:
            raise Undecodable(f"the spider has no method {name!r}")
        return method


def _is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")
