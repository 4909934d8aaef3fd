"""Refuses feeds through which one worker would destroy or skip the items of another."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter, FileFeedStorage, StdoutFeedStorage

from scrapy_dist.embedded.server import runtime_directory
from scrapy_dist.errors import DistError
from scrapy_dist.masking import masked_url
from scrapy_dist.store.crawl import Admission
from scrapy_dist.worker.joining import digest
from scrapy_dist.worker.private.components import Exporter

JSON_LINES = ("jsonlines", "jsonl", "jl")
_FIX = (
    "Put %(dist_worker)s in its name, as in -o 'items-%(dist_worker)s.jl', to give each worker"
    " its own"
)


def is_durable(storage: Any, options: dict[str, Any]) -> bool:
    """Whether what has been flushed is usable even if the feed is never closed."""
    return (
        isinstance(storage, FileFeedStorage | StdoutFeedStorage)
        and options["format"] in (*JSON_LINES, "csv")
        and not options.get("postprocessing")
    )


def _lock(feed: Path, *, shared: bool) -> IO[str]:
    """Not on the feed itself, which may have to be absent for Scrapy to create it."""
    while True:
        lock = (runtime_directory() / f"{digest(str(feed))}.lock").open("w")
        try:
            fcntl.flock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise
        if os.fstat(lock.fileno()).st_nlink:  # Else its last user has just removed it.
            return lock
        lock.close()


class FeedTargets:
    def __init__(self, crawler: Crawler) -> None:
        self._locks: list[IO[str]] = []
        self._harmed = ""
        self._remote: dict[str, str] = {}
        extension = crawler.get_extension(FeedExporter)
        for uri, options, storage in Exporter(extension).first_targets() if extension else ():
            if isinstance(storage, FileFeedStorage):
                self._check_file(storage, options)
            elif not isinstance(storage, StdoutFeedStorage):
                self._remote[digest(uri)] = masked_url(uri)

    def terms(self) -> dict[str, Any]:
        return {"needs_new_run": bool(self._harmed), "feeds": list(self._remote)}

    def check(self, admission: Admission) -> None:
        if admission.outcome == "feed":
            raise DistError(
                f"This worker does not start a new run, and {self._harmed}. Items that the run"
                f" has stored would be lost. {_FIX}; or append to a JSON Lines file, with -o and"
                " -s FEED_MODE=append. To discard an unfinished run, set SCHEDULER_FLUSH_ON_START."
            )
        if admission.outcome == "feed_taken":
            raise DistError(
                f"Another worker of this run has used the feed {self._remote[admission.detail]},"
                f" and this one would replace it. {_FIX}."
            )

    def release(self) -> None:
        while self._locks:
            with self._locks.pop() as lock, suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Only the last user removes it.
                os.unlink(lock.name)

    def _check_file(self, storage: FileFeedStorage, options: dict[str, Any]) -> None:
        path = Path(storage.path).resolve()
        if path.exists() and not path.is_file():
            return  # /dev/null, or a pipe
        appends = storage.write_mode == "ab"
        durable = is_durable(storage, options)
        # Whole lines from several writers make a valid JSON Lines file. Nothing else does.
        shareable = appends and durable and options["format"] in JSON_LINES
        try:
            self._locks.append(_lock(path, shared=shareable))
        except BlockingIOError:
            raise DistError(
                f"Another worker on this machine is writing the feed {path}. {_FIX}; or let all"
                " append to one JSON Lines file, with -o and -s FEED_MODE=append."
            ) from None
        if not path.exists():
            return
        if storage.write_mode == "xb":
            self._harmed = f"FEED_MODE = 'create' would skip the feed {path}, which exists"
        elif not appends:
            self._harmed = f"it would overwrite the feed {path}"
        elif not durable and path.stat().st_size:
            self._harmed = f"appending would make the {options['format']} feed {path} unreadable"
