"""Loads the Lua files and calls them: one msgpack value in, one out."""

import re
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any

import msgpack

from scrapy_dist.store.keys import FORMAT, PARTITION_KEYS
from scrapy_dist.store.transport import Call

_INCLUDE = re.compile(r"^--include (\w+)$", re.MULTILINE)


def pack(value: Any) -> bytes:
    # Redis's cmsgpack predates msgpack's binary type.
    packed: bytes = msgpack.packb(value, use_bin_type=False, unicode_errors="backslashreplace")
    return packed


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, raw=True, strict_map_key=False)


def named(table: Any) -> dict[str, Any]:
    """A Lua table with string keys. An empty one arrives as a list."""
    return {key.decode(): value for key, value in dict(table).items()}


def _read(path: str) -> str:
    return files(__package__).joinpath("lua", path).read_text("utf-8")


def _expand(source: str) -> str:
    return _INCLUDE.sub(lambda match: _expand(_read(f"lib/{match[1]}.lua")), source)


@cache
def _load(name: str, despite_full: bool) -> tuple[str, str]:
    shebang, body = _expand(_read(f"{name}.lua")).split("\n", 1)
    if despite_full and shebang == "#!lua":
        shebang += " flags=allow-oom"
    names = (*PARTITION_KEYS, "stats", "items")
    keys = ", ".join(f"{key} = KEYS[{number}]" for number, key in enumerate(names, 1))
    constants = f"local FORMAT, FIRST_SEED_KEY, K = '{FORMAT}', {len(names) + 1}, {{{keys}}}"
    source = f"{shebang}\n{constants}\n{body}"
    return source, sha1(source.encode(), usedforsecurity=False).hexdigest()


def prepare(
    name: str, keys: list[bytes], argument: dict[str, Any], *, despite_full: bool = False
) -> Call:
    """`despite_full`: leaving only moves what is there, so a full Redis must allow it."""
    source, sha = _load(name, despite_full)
    command = ("EVALSHA", sha, len(keys), *keys, pack(argument))
    return Call(keys[0], command, source, writes=not source.startswith("#!lua flags=no-writes"))
