"""The file that `scrapy dist dump` writes. docs/commands.md describes it."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import msgpack

from scrapy_dist.errors import DistError

VERSION = 1

_FIRST_LINE = b"scrapy-dist dump %d\n"
_MAX_RECORD_BYTES = 2**30  # Redis holds no value above 512 MiB.
_MAX_ELEMENTS = 10_000_000


def write_records(file: BinaryIO, records: Iterable[Any]) -> None:
    file.write(_FIRST_LINE % VERSION)
    # Most of a crawl is compressed requests and hashes, so a higher level gains little. A GzipFile
    # would write its trailer after an error too, and a part would pass for the whole.
    compressor = zlib.compressobj(1, wbits=zlib.MAX_WBITS | 16)
    for record in records:
        file.write(compressor.compress(msgpack.packb(record)))
    file.write(compressor.flush())


def read_records(file: BinaryIO) -> Iterator[Any]:
    """Only reading to the end shows that the file is sound."""
    _check_first_line(file.readline(100))
    try:
        yield from msgpack.Unpacker(
            gzip.GzipFile(fileobj=file),
            max_buffer_size=_MAX_RECORD_BYTES,
            max_array_len=_MAX_ELEMENTS,
            max_map_len=_MAX_ELEMENTS,
        )
    except EOFError:
        raise damaged("it is cut short") from None
    except (gzip.BadGzipFile, zlib.error, ValueError, TypeError, msgpack.UnpackException):
        raise damaged("its bytes have changed") from None


def damaged(how: str) -> DistError:
    return DistError(f"The dump is damaged: {how}. Nothing was restored.")


def _check_first_line(line: bytes) -> None:
    if line == _FIRST_LINE % VERSION:
        return
    if other := re.fullmatch(rb"scrapy-dist dump (\d+)\n", line):
        raise DistError(
            f"The dump has version {int(other[1])}, and this scrapy-dist reads version {VERSION}."
            " Upgrade scrapy-dist."
        )
    if b"scrapy-dist dump" in line.replace(b"\0", b""):
        raise damaged("it was cut short, or copied or saved as text")
    raise DistError("This is not a file that `scrapy dist dump` has written.")
