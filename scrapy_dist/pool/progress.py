"""What a pool shows while it runs, and at its end."""

import sys
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from shutil import get_terminal_size
from typing import Any

from scrapy.settings import BaseSettings

_ERASE = "\x1b[K"
_LIVE_INTERVAL, _FIRST_LINE, _LINE_INTERVAL = 0.2, 1, 10
_RATE_WINDOW = 3


@dataclass
class Result:
    """The counts are this pool's. `failed` and `stats` are those of the whole crawl."""

    exit_code: int
    reason: str  # As in Scrapy: finished, shutdown, closespider_itemcount, ...
    problem: str  # Why the exit code is not 0.
    pages: int
    items: int
    failed: int
    restarts: int
    seconds: float
    sizes: list[tuple[float, int]]  # Seconds since the start, and the number of workers from then.
    stats: dict[str, Any] = field(repr=False)

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    def summary(self) -> str:
        most = max((size for _, size in self.sizes), default=0)
        parts = [_count(self.pages, "page"), _count(self.items, "item"), f"{self.failed:,} failed"]
        parts += [_count(most, "worker")]
        parts += [_count(self.restarts, "restart")] if self.restarts else []
        # A spider may have taken its reason from a page.
        reason = self.reason if self.reason.isprintable() else ascii(self.reason)
        ending = {"finished": "Finished", "shutdown": "Stopped"}.get(reason, f"Closed ({reason})")
        problem = f"; {self.problem}" if self.problem else ""
        return f"{ending} after {self.seconds:.1f} s: {', '.join(parts)}{problem}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Progress:
    """One line that is redrawn on a terminal; elsewhere a line now and then."""

    def __init__(self, settings: BaseSettings, shown: bool) -> None:
        self._shown = shown
        items_on_screen = "stdout:" in settings.getdict("FEEDS") and sys.stdout.isatty()
        self._live = shown and sys.stderr.isatty() and not items_on_screen
        self._began = time.monotonic()
        self._next = self._began + (0 if self._live else _FIRST_LINE)
        self._samples: deque[tuple[float, int]] = deque([(self._began, 0)])
        if self._live and not settings["LOG_FILE"]:
            # The cursor rests at the start of our line, so any process's log can replace it.
            priority = settings.getpriority("LOG_FORMAT") or 0
            settings.set("LOG_FORMAT", _ERASE + settings["LOG_FORMAT"], priority)

    def update(self, now: float, pages: int, items: int, queued: int, workers: int) -> None:
        if now < self._next:
            return
        # Lines come ever more rarely, so that a short crawl has some too.
        self._next = now + (
            _LIVE_INTERVAL if self._live else min(now - self._began, _LINE_INTERVAL)
        )
        while len(self._samples) > 1 and now - self._samples[0][0] > _RATE_WINDOW:
            self._samples.popleft()
        then, pages_then = self._samples[0]
        self._samples.append((now, pages))
        rate = (pages - pages_then) / (now - then)
        line = (
            f"{now - self._began:4.0f} s  {_count(pages, 'page')} ({rate:,.0f}/s),"
            f" {_count(items, 'item')}, {queued:,} queued, {_count(workers, 'worker')}"
        )
        if self._live:
            self._write(f"{line[: get_terminal_size().columns - 1]}{_ERASE}\r")
        else:
            self._write(f"{line}\n")

    def say(self, text: str) -> None:
        self._write(f"\r{_ERASE}{text}\n" if self._live else f"{text}\n")

    def _write(self, text: str) -> None:
        if self._shown:
            with suppress(OSError):  # Nobody is reading any more.
                print(text, end="", file=sys.stderr, flush=True)
