"""How this crawler was started. Scrapy keeps no record of it, so the stack is the source."""

import gc
import logging
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from scrapy.commands import ScrapyCommand
from scrapy.crawler import Crawler

from scrapy_dist.errors import DistError

_INSPECTING = {f"scrapy.commands.{name}" for name in ("bench", "check", "fetch", "parse", "shell")}


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _command() -> ScrapyCommand | None:
    # The main thread's stack: `scrapy shell` runs its crawler in another.
    for frame in _stack(sys._current_frames().get(threading.main_thread().ident or 0)):
        if frame.f_code.co_name == "run":
            command = frame.f_locals.get("self")
            if isinstance(command, ScrapyCommand):
                return command
    return None


def is_inspection() -> bool:
    """Whether this is `scrapy shell`, `fetch`, `parse` or the like, and not a crawl."""
    return any(cls.__module__ in _INSPECTING for cls in type(_command()).__mro__)


def spider_arguments(crawler: Crawler) -> dict[str, Any] | None:
    def frames() -> Iterator[Any]:
        yield from _stack(sys._getframe())
        # `Crawler.crawl` is suspended while the spider opens in a task of its own.
        yield from (getattr(referrer, "gi_frame", None) for referrer in gc.get_referrers(crawler))

    for frame in frames():
        if frame and frame.f_code.co_qualname in ("Crawler.crawl", "Crawler.crawl_async"):
            given = frame.f_locals
            if given["self"] is crawler:
                positional = {f"#{number}": value for number, value in enumerate(given["args"], 1)}
                return {**positional, **given["kwargs"]}
    return None


def fail_command() -> None:
    """Make the command exit non-zero, which older versions of Scrapy would not."""
    if command := _command():
        command.exitcode = 1


def hide_traceback(error: DistError) -> None:
    """The error has been logged. Keep the event loop from logging it again, as unhandled."""

    def is_other(record: logging.LogRecord) -> bool:
        return not (record.exc_info and record.exc_info[1] is error)

    for name in ("asyncio", "twisted"):
        logging.getLogger(name).addFilter(is_other)
