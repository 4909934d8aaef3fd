"""Answers that wait for their turn. Past a few megabytes they wait on disk."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from scrapy_dist.errors import DistError
from scrapy_dist.fetcher.wire import Piece

_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA synchronous = OFF;
    PRAGMA secure_delete = OFF;
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS pieces (ticket BLOB, attempt BLOB, last INTEGER, data BLOB);
    CREATE INDEX IF NOT EXISTS by_ticket ON pieces (ticket, last);
"""
_ANSWER = """
    SELECT data FROM pieces WHERE ticket = ?1
    AND attempt = (SELECT attempt FROM pieces WHERE ticket = ?1 AND last) ORDER BY rowid
"""


class Spool:
    def __init__(self, path: Path | None = None) -> None:
        """With a `path`, the answers outlast the process. Without, nothing does."""
        self._place = path or "a temporary file"
        self._lock = threading.RLock()
        self._db = sqlite3.connect(path or "", check_same_thread=False)
        with self._using():
            self._db.executescript(_SCHEMA)
            rows = self._db.execute("SELECT ticket FROM pieces WHERE last")
            self.complete: set[bytes] = {ticket for (ticket,) in rows}

    def add(self, pieces: Iterable[Piece]) -> None:
        pieces = list(pieces)
        with self._using():
            self._db.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?)", pieces)
            self._db.commit()
        self.complete.update(piece.ticket for piece in pieces if piece.last)

    def answer(self, ticket: bytes) -> bytes:
        with self._using():
            return b"".join(data for (data,) in self._db.execute(_ANSWER, [ticket]))

    def discard(self, ticket: bytes) -> None:
        self.complete.discard(ticket)
        with self._using():
            self._db.execute("DELETE FROM pieces WHERE ticket = ?", [ticket])

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise DistError(f"Cannot keep results in {self._place}: {error}.") from None
