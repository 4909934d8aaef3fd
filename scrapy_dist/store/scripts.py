"""Loads the Lua files and calls them: one msgpack value in, one out."""

import re
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any

import msgpack
from redis import Redis
from redis.exceptions import NoScriptError

from scrapy_dist.store.keys import FORMAT, PARTITION_KEYS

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


@cache
def _load(name: str) -> tuple[str, str]:
    shebang, body = _read(f"{name}.lua").split("\n", 1)
    names = (*PARTITION_KEYS, "stats", "items")
    keys = ", ".join(f"{key} = KEYS[{number}]" for number, key in enumerate(names, 1))
    constants = f"local FORMAT, FIRST_SEED_KEY, K = '{FORMAT}', {len(names) + 1}, {{{keys}}}"
    body = _INCLUDE.sub(lambda match: _read(f"lib/{match[1]}.lua"), body)
    source = f"{shebang}\n{constants}\n{body}"
    return source, sha1(source.encode(), usedforsecurity=False).hexdigest()


def command(name: str, keys: list[bytes], argument: dict[str, Any]) -> tuple[Any, ...]:
    return ("EVALSHA", _load(name)[1], len(keys), *keys, pack(argument))


def call(client: Redis, name: str, keys: list[bytes], argument: dict[str, Any]) -> Any:
    execute: Any = client.execute_command
    evalsha = command(name, keys, argument)
    try:
        return execute(*evalsha)
    except NoScriptError:
        return execute("EVAL", _load(name)[0], *evalsha[2:])
