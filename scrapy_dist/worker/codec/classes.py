"""Which classes may cross between workers. Stored data can name one, never import one."""

import dataclasses
import sys
from collections.abc import Iterable
from functools import cache
from typing import Any

from scrapy import Item


class Classes:
    def __init__(self, registered: Iterable[type]) -> None:
        self.registered = frozenset(registered)
        # A module imported later, by a callback say, may be missing on the next worker.
        self._modules = frozenset(sys.modules)
        self._names: dict[type, str | None] = {}

    def name(self, cls: type) -> str | None:
        """The name under which every worker can find the class, if there is one."""
        if cls not in self._names:
            name = f"{cls.__module__}:{cls.__qualname__}"
            findable = cls.__module__ in self._modules and self.find(name) is cls
            self._names[cls] = name if findable else None
        return self._names[cls]

    def find(self, name: str) -> Any:
        module, _, path = name.partition(":")
        found: Any = sys.modules.get(module)
        for part in path.split("."):
            # Not getattr: a module's __getattr__ may import.
            found = getattr(found, "__dict__", {}).get(part)
        return found if isinstance(found, type) else None

    def is_record(self, cls: type) -> bool:
        """Whether its instances are wholly described by their attributes."""
        return cls in self.registered or _is_record(cls)


@cache
def _is_record(cls: type) -> bool:
    if issubclass(cls, Item):
        return True
    bases = {f"{base.__module__}.{base.__name__}" for base in cls.__mro__}
    known = bases & {"pydantic.main.BaseModel", "scrapy_playwright.page.PageMethod"}
    declared = dataclasses.is_dataclass(cls) or hasattr(cls, "__attrs_attrs__")
    return bool(known or declared) and has_only_attributes(cls)


def has_only_attributes(cls: type) -> bool:
    """False if a built-in base, such as list or Exception, holds state of its own."""
    return cls.__new__ is object.__new__  # type: ignore[comparison-overlap,unused-ignore]


def attributes(instance: object) -> dict[str, Any]:
    """All of them, in slots or not, whatever the class's own __getstate__ would say."""
    state: Any = object.__getstate__(instance)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
    return {**(in_dict or {}), **(in_slots or {})}


def restore(instance: Any, state: dict[str, Any]) -> Any:
    for name, value in state.items():
        slot = getattr(type(instance), name, None)
        if type(slot).__name__ == "member_descriptor":
            object.__setattr__(instance, name, value)
        else:
            instance.__dict__[name] = value
    return instance
