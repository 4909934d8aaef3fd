"""Keeps one worker process running.

A process of its own leaves the caller's event loop, signals and logging alone, and unlike
`multiprocessing` it does not import the caller's script again.
"""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import IO, Any

from scrapy_dist.errors import DistError

CANNOT_START = os.EX_CONFIG

# One more than it takes for the store to set aside a request that kills workers.
_MAX_DEATHS = 5
_STEADY = 60  # Seconds of life after which a death is no part of a crash loop.


@dataclass
class Orders:
    settings: dict[str, Any] = field(repr=False)
    in_project: bool
    token: str = ""  # The owner's, with which to delete the fetch if the parent dies.
    temporary: str = ""  # The directory of a temporary server, to be removed in that case.
    parent: int = field(default_factory=os.getpid)


class WorkerProcess:
    def __init__(self, orders: Orders) -> None:
        self._orders = orders
        self._shows_log = "LOG_LEVEL" in orders.settings
        orders.settings.setdefault("LOG_LEVEL", "ERROR")
        self._popen: subprocess.Popen[bytes] | None = None
        self._last_words = ""
        self.deaths = 0  # In a row. Whoever sees progress resets it.

    def keep_running(self) -> None:
        if self._popen and (code := self._popen.poll()) is not None:
            self.stop()
            self.deaths = 1 if time.monotonic() - self._started > _STEADY else self.deaths + 1
            if code == CANNOT_START:
                raise DistError(f"The worker process cannot start: {self._last_words}")
            if self.deaths >= _MAX_DEATHS:
                raise DistError(
                    f"The worker process ended {self.deaths} times in a row, last with exit code"
                    f" {code}. {self._last_words}".strip()
                )
        if not self._popen:
            self._start()

    def stop(self, grace: float = 0) -> None:
        """Within `grace` seconds it can finish its downloads and hand back the rest."""
        if not self._popen:
            return
        try:
            if grace:
                self._popen.terminate()
                with suppress(subprocess.TimeoutExpired):
                    self._popen.wait(grace)
        finally:
            self._popen.kill()
            self._popen.wait()
            self._popen = None
            self._reader.join(1)

    def _start(self) -> None:
        self._started = time.monotonic()
        self._popen = popen = subprocess.Popen(
            [sys.executable, "-P", "-m", "scrapy_dist.fetcher"],
            stdin=subprocess.PIPE,  # Arguments would show passwords to every user.
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={
                # The cookie middleware would download this list.
                "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": "",
                **os.environ,
                "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            },
            start_new_session=True,  # Ctrl-C is for the parent to act on.
        )
        assert popen.stdin
        self._reader = threading.Thread(target=self._read_log, args=[popen.stdout], daemon=True)
        self._reader.start()
        with suppress(BrokenPipeError), popen.stdin:
            popen.stdin.write(json.dumps(asdict(self._orders)).encode())

    def _read_log(self, log: IO[bytes]) -> None:
        with log:
            for line in log:
                text = line.decode(errors="replace")
                self._last_words = text.strip() or self._last_words
                if self._shows_log:
                    sys.stderr.write(text)
