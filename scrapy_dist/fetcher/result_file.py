"""Results as JSON Lines. They are in order, so the file is its own record of what is done."""

import fcntl
import json
from base64 import b64encode
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from scrapy_dist.errors import DistError
from scrapy_dist.fetcher.registration import Registration
from scrapy_dist.fetcher.result import FetchResult


def result_line(number: int, result: FetchResult) -> bytes:
    headers = {
        name.decode("latin-1"): [value.decode("latin-1") for value in values]
        for name, values in result.headers.items()
    }
    record: dict[str, Any] = {"line": number, "url": result.url, "error": result.error}
    record |= {"status": result.status, "final_url": result.final_url, "headers": headers}
    try:
        record["body"] = None if result.error else result.body.decode()
    except UnicodeDecodeError:
        record |= {"body": None, "body_base64": b64encode(result.body).decode()}
    return json.dumps(record).encode() + b"\n"


class ResultFile:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        """`file` is open to read and append."""
        self._path = path
        self._file = file
        self.spool_path = path.with_name(f"{path.name}.part")
        self.kept = 0
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DistError(f"Another fetch is writing to {path}.") from None

    def start_over(self) -> None:
        self._file.truncate(0)
        self.remove_spool()

    def remove_spool(self) -> None:
        for suffix in ("", "-wal"):
            Path(f"{self.spool_path}{suffix}").unlink(missing_ok=True)

    def skip_done(self, registrations: Iterator[Registration]) -> Iterator[Registration]:
        """Those that have no result here yet. A line that was cut short is taken off."""
        self._file.seek(0)
        for line in self._file:
            expected = next(registrations, None)
            if expected is None or not _begins_alike(line, expected):
                raise DistError(
                    f"Line {self.kept + 1} of {self._path} is not a result of this list, so the"
                    " fetch cannot resume there. Name another file, or replace this one with -O."
                )
            if not line.endswith(b"\n"):
                self._file.truncate(self._file.tell() - len(line))
                return chain([expected], registrations)
            self.kept += 1
        return registrations


def _begins_alike(line: bytes, registration: Registration) -> bool:
    start = json.dumps({"line": registration.number, "url": registration.url})[:-1] + ', "error"'
    return start.encode().startswith(line[: len(start)])
