"""Files that are either written in full and on disk, or left as they were."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from scrapy_dist.errors import DistError


def is_file(name: str) -> bool:
    """Whether what is written there ends up on disk, and not in a pipe or a device."""
    if name == "-":
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    return Path(name).is_file() or not Path(name).exists()


@contextmanager
def output_file(name: str, *, append: bool = False, mode: int = 0o666) -> Iterator[BinaryIO]:
    """`name` is - for standard output. To `append` is to add lines."""
    try:
        if name == "-" or not is_file(name):
            with open(os.dup(sys.stdout.fileno()) if name == "-" else name, "wb") as file:
                yield file
                if is_file(name):
                    _sync(file)
        else:
            path = Path(name).resolve()
            path.parent.mkdir(parents=True, exist_ok=True)
            with _appending(path) if append else _replacing(path, mode) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DistError(f"Cannot write {name}: {error.strerror or error}.") from None


@contextmanager
def _appending(path: Path) -> Iterator[BinaryIO]:
    size = path.stat().st_size
    try:
        with path.open("a+b") as file:
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                file.write(b"\n")
            yield file
            _sync(file)
    except BaseException:
        os.truncate(path, size)
        raise


@contextmanager
def _replacing(path: Path, mode: int) -> Iterator[BinaryIO]:
    draft = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.part")
    mode &= path.stat().st_mode if path.exists() else mode
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
            _sync(file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
