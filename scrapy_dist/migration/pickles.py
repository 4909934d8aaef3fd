"""Reads a pickle without running it.

The unpickler is given only stand-ins, which record what it asks of them. A second pass builds the
values, and only of the kinds that the codec accepts. Nothing is imported.
"""

import pickle
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from io import BytesIO
from pathlib import PosixPath, PurePosixPath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from scrapy_dist.worker.codec.classes import Classes, restore
from scrapy_dist.worker.codec.values import MAX_DEPTH, Undecodable

_MAX_VALUES = 1_000_000  # A few bytes of shared references can stand for any number.
_BY_ARGUMENTS = (
    *(set, frozenset, complex, Decimal, Fraction, range, PosixPath, PurePosixPath),
    *(date, time, datetime, timedelta, timezone, OrderedDict, Counter, defaultdict, deque),
)
_FACTORIES = (list, dict, set, int, float, str)


class _StandIn:
    """A subclass stands for a class or function, and an instance for the result of calling it."""

    name = ""
    callee: Any = None
    args: tuple[Any, ...]
    items: list[Any]
    pairs: list[tuple[Any, Any]]
    state: Any = None

    def __new__(cls, *args: Any) -> "_StandIn":
        self = super().__new__(cls)
        self.args, self.items, self.pairs = args, [], []
        return self

    def __call__(self, *args: Any) -> "_StandIn":
        result = _StandIn(*args)
        result.callee = self
        return result

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.pairs.append((key, value))

    def append(self, item: Any) -> None:
        self.items.append(item)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("StandIn", (_StandIn,), {"name": f"{module}:{name}"})


def read_pickle(data: bytes) -> Any:
    """Plain data as it is, and stand-ins for the rest."""
    try:
        return _Unpickler(BytesIO(data)).load()
    except Exception as error:  # Damaged data can fail in many ways.
        raise Undecodable(f"it is not a readable pickle ({type(error).__name__})") from None


class Builder:
    """Turns the result of one `read_pickle` into real values."""

    def __init__(self, classes: Classes) -> None:
        self._classes = classes
        self._count = 0

    def build(self, value: Any, depth: int = 0) -> Any:
        self._count += 1
        if depth > MAX_DEPTH or self._count > _MAX_VALUES:
            raise Undecodable("it is circular, too deep or too large")
        depth += 1
        if type(value) is dict:
            return {self.build(k, depth): self.build(v, depth) for k, v in value.items()}
        if type(value) in (list, tuple, set, frozenset):
            return type(value)(self.build(part, depth) for part in value)
        if isinstance(value, _StandIn):
            return self._object(value, depth)
        if isinstance(value, type):
            name = getattr(value, "name", "")
            if (cls := self._classes.find(name)) not in _FACTORIES:
                raise _refusal(name)
            return cls
        return value

    def _object(self, call: _StandIn, depth: int) -> Any:
        if call.name == "builtins:getattr":
            cls, member = self._attribute(call)
            if cls and issubclass(cls, Enum):
                return cls[member]
        elif call.callee and self._attribute(call.callee) == (ZoneInfo, "_unpickle"):
            return ZoneInfo(call.args[0])
        elif call.name == "lxml.etree:_ElementUnicodeResult":
            return "" + call.args[0]
        elif cls := self._classes.find(call.name):
            parts = self.build((call.args, call.state, call.items, call.pairs), depth - 1)
            return self._instance(cls, *parts)
        raise _refusal(call.name)

    def _attribute(self, call: _StandIn) -> tuple[Any, Any]:
        if call.name != "builtins:getattr":
            return None, None
        return self._classes.find(getattr(call.args[0], "name", "")), call.args[1]

    def _instance(self, cls: Any, args: Any, state: Any, items: Any, pairs: Any) -> Any:
        # A range is the one argument that takes more room once it is used.
        if cls in _BY_ARGUMENTS and range not in map(type, args):
            made = cls(*args)
            for item in items:
                made.append(item)
            for key, value in pairs:
                made[key] = value
            return made
        if cls is bytearray:
            return bytearray(b"".join(args))
        if cls is UUID:
            return UUID(int=state["int"])
        if issubclass(cls, Enum):
            return cls(args[0])
        if issubclass(cls, tuple) and hasattr(cls, "_fields"):
            return tuple.__new__(cls, args)
        if not self._classes.is_record(cls) or args:
            raise _refusal(f"{cls.__module__}:{cls.__qualname__}")
        made = cls.__new__(cls)
        if state is not None and hasattr(cls, "__setstate__"):
            made.__setstate__(state)
        else:
            for fields in state if type(state) is tuple else [state]:
                restore(made, fields or {})
        return made


def _refusal(name: str) -> Undecodable:
    return Undecodable(
        f"it holds a {name.replace(':', '.') or 'call'}, which is not plain data; if that is a"
        " class of the project's, add it to DIST_TYPES"
    )
