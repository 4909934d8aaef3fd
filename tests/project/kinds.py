"""Kinds of values that projects put in `meta` and `cb_kwargs`."""

import dataclasses
import enum
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import pydantic
import scrapy

from scrapy_dist.worker.codec.classes import attributes


class Colour(enum.Enum):
    RED = 1
    GREEN = (2, "two")


class Size(enum.IntEnum):
    SMALL = 1


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Point(NamedTuple):
    x: object
    y: object = 0


class Book(scrapy.Item):
    title = scrapy.Field()


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    value: object


@dataclasses.dataclass
class Adjusting:
    value: int

    def __post_init__(self):
        self.value += 1


@attrs.define
class Attributed:
    _value: object


class Model(pydantic.BaseModel):
    value: object = None
    unset: int = 3
    _note: str = "private"


class Registered:
    def __init__(self, value):
        self.value = value


class Unregistered(Registered):
    pass


class Text(str):
    pass


@dataclasses.dataclass
class ListRecord(list):
    value: int = 0


class TaggedRequest(scrapy.Request):
    attributes = (*scrapy.Request.attributes, "tag")

    def __init__(self, url, *args, tag=None, **kwargs):
        super().__init__(url if "?" in url else f"{url}?tagged", *args, **kwargs)
        self.tag = tag


SAMPLES = [
    *(None, True, 1, -1.5, float("nan"), -0.0, 2**64, -(10**500), "é\ud800", b"\x00\xff"),
    *(bytearray(b"a"), (1, (2,)), [[], {}], {1, "a"}, frozenset({(1, 2)}), {1: 2, (3, 4): None}),
    *(date(2020, 2, 29), time(1, 2, 3, 4, fold=1), timedelta(-1, 2, 3), datetime(1, 1, 1)),
    datetime(2021, 10, 31, 2, 30, tzinfo=ZoneInfo("Europe/Paris"), fold=1),
    *(datetime(2020, 1, 1, tzinfo=UTC), time(tzinfo=timezone(timedelta(hours=2), "named"))),
    *(Decimal("1.10"), UUID(int=5), Colour.GREEN, Size.SMALL, Access.READ | Access.WRITE),
    *(Point(1), Book(title=("a",)), Frozen({1}), Adjusting(1), Attributed(b""), Model(value=(1,))),
    *(OrderedDict(b=1, a=2), Counter("aab"), defaultdict(list, a=[1]), deque([1], 5), range(3)),
    Registered(Frozen(1)),
]


def describe(value):
    """Equal only for values that are the same down to their types."""
    cls = type(value)
    if isinstance(value, dict):
        parts = [[describe(key), describe(each)] for key, each in value.items()]
        parts.append(repr(getattr(value, "default_factory", None)))
    elif isinstance(value, set | frozenset):
        parts = sorted(map(describe, value), key=repr)
    elif isinstance(value, list | tuple | deque):
        parts = [*map(describe, value), getattr(value, "maxlen", None)]
    elif cls.__module__ == __name__ and not isinstance(value, enum.Enum | str):
        parts = describe(dict(sorted(attributes(value).items())))
    else:
        parts = hex(value) if cls is int else ascii(value)
    return [cls.__name__, parts]
