"""The type and length of any key."""

from typing import Any, NamedTuple, cast

from redis import Redis

LENGTHS = {"list": "LLEN", "set": "SCARD", "zset": "ZCARD", "hash": "HLEN", "string": "STRLEN"}


class Size(NamedTuple):
    key: bytes
    type: str  # "none" if it does not exist.
    length: int


def measure(client: Redis, key: bytes) -> Size:
    type_ = cast("bytes", client.type(key)).decode()
    execute: Any = client.execute_command
    return Size(key, type_, execute(LENGTHS[type_], key) if type_ in LENGTHS else 0)
