"""msgpack that returns every str as it was: crawled text can hold lone surrogates."""

from typing import Any

import msgpack


def pack(value: Any) -> bytes:
    packed: bytes = msgpack.Packer(unicode_errors="surrogatepass").pack(value)
    return packed


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, strict_map_key=False, unicode_errors="surrogatepass")
