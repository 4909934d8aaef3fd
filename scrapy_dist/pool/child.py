"""A pool's worker process."""

import inspect
import logging
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from redis.exceptions import RedisError
from scrapy import signals
from scrapy.crawler import Crawler

from scrapy_dist.errors import DistError
from scrapy_dist.pool.division import keep_own_share
from scrapy_dist.pool.launch import FORCED, crawl
from scrapy_dist.pool.messages import Order, Report
from scrapy_dist.pool.plan import Plan
from scrapy_dist.pool.sender import Sender
from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.store.pool import dismiss
from scrapy_dist.worker.joining import never_start_a_run
from scrapy_dist.worker.member import TICK, Part
from scrapy_dist.worker.private.engine import Engine
from scrapy_dist.worker.worker import Worker

logger = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_ORPHAN_GRACE = 3  # Seconds to hand back requests after the parent has died.
_PARENT_SILENCE = 2

_child: "Child | None" = None


def request_sibling() -> bool:
    """Ask this worker's elastic pool for one more worker. False if it is in no such pool.

    The pool starts one unless it is at its limit.
    """
    if _child is None or not _child.plan.elastic:
        return False
    _child.report.siblings_wanted += 1
    return True


def main(plan: Plan, pipe: Connection) -> None:
    global _child
    _child = Child(plan, pipe)
    sys.exit(_child.run())


class Child(Part):
    def __init__(self, plan: Plan, pipe: Connection) -> None:
        self.plan = plan
        self.report = Report()
        self._pipe = pipe
        self._order = Order()
        self._stop = False
        self._asked_at: float | None = None  # When the report went that has no answer yet.
        self._sender: Sender | None = None

    def run(self) -> int:
        # Ctrl-C reaches the whole process group, and only the parent is to count it.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_stop", True))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        threading.Thread(target=self._listen, name="scrapy-dist parent", daemon=True).start()
        never_start_a_run()
        settings = self.plan.worker_settings()
        # The parent has done these, or does them, for all.
        once = {"LOG_FILE_APPEND": True, "SCHEDULER_FLUSH_ON_START": False, "STATS_DUMP": False}
        settings.setdict(once, FORCED)
        if self._stop:
            return 0
        try:
            crawl(self.plan, settings, self)
        except DistError:
            return 1  # It has been logged.
        except Exception:
            logger.exception("A worker could not start.")
            return 1
        self._send(last=True)
        return 0

    def configure(self, crawler: Crawler) -> None:
        self._crawler = crawler
        keep_own_share(self.plan, crawler.settings, parent=False)
        crawler.signals.connect(self._closed, signals.spider_closed)
        crawler.signals.connect(self._call_close_worker, signals.engine_stopped)
        self._call("open_worker")

    def joined(self, worker: Worker) -> None:
        self._member = member = worker.member
        self._engine = Engine(self._crawler)
        self._feed_watch = worker.feed_watch
        self._measured = (time.monotonic(), time.process_time())
        if member.active:
            if self.plan.items_to_parent:
                self._sender = Sender(worker, self.plan.id)
                member.parts.append(self._sender)
            member.parts.append(self)
            self._send()

    def apply(self, batch: Batch, reply: Reply) -> None:
        self.report.hungry = reply.hungry

    def tick(self, now: float) -> None:
        self._measure(now)
        asked_at = self._asked_at
        if asked_at is None:  # One at a time, so that the pipe never fills.
            self._send()
        if self._sender:
            silent = asked_at is not None and now - asked_at > _PARENT_SILENCE
            self._sender.hold(self._order.hold or silent)
        if self._stop and self._member.close_reason is None and self._engine.is_running:
            self._engine.close("shutdown")

    def _measure(self, now: float) -> None:
        (before, cpu_before), self._measured = self._measured, (now, time.process_time())
        elapsed = max(now - before, TICK)
        # A late tick shows callbacks that block without using the CPU.
        strain = max((self._measured[1] - cpu_before) / elapsed, 3 * (elapsed - TICK) / elapsed)
        slots = self._crawler.settings.getint("CONCURRENT_REQUESTS") or 1000
        fullness = len(self._crawler.engine.downloader.active) / slots
        weight, report = min(2 * elapsed, 1), self.report
        report.strain += (min(strain, 1) - report.strain) * weight
        report.fullness += (min(fullness, 1) - report.fullness) * weight

    def _closed(self, reason: str, error: bool = False) -> None:
        self.report.reason, self.report.error = str(reason), error

    def _send(self, last: bool = False) -> None:
        report, stats = self.report, self._crawler.stats
        report.member = self._member.id
        report.pages = stats.get_value("response_received_count", 0)
        report.items = stats.get_value("item_scraped_count", 0)
        report.lost_items = self._sender.lost if self._sender else 0
        report.error |= last and self._feed_watch.failed
        self._asked_at = time.monotonic()
        with suppress(OSError):
            self._pipe.send(report)

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._order, self._asked_at = self._pipe.recv(), None
                self._stop |= self._order.stop
        self._stop = True
        signal.alarm(_ORPHAN_GRACE)  # Its default action ends the process, whatever it is doing.
        if self._order.parent:
            with suppress(RedisError):  # Its successor then need not wait for a timeout.
                dismiss(self._member.store, self._order.parent, died=False)

    def _call_close_worker(self) -> None:
        self._call("close_worker")

    def _call(self, name: str) -> None:
        hook = getattr(self._crawler.spider, name, None)
        if inspect.iscoroutinefunction(hook):
            raise TypeError(f"The spider's {name}() must be a plain method, not async.")
        if hook:
            hook()
