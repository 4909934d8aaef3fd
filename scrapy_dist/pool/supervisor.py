"""Starts, watches, restarts and stops the workers, in a thread: a pipeline may block the loop."""

import logging
import multiprocessing
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import wait

from redis.exceptions import RedisError

from scrapy_dist.pool import child
from scrapy_dist.pool.elastic import Sizer
from scrapy_dist.pool.messages import Order, Report
from scrapy_dist.pool.plan import Plan
from scrapy_dist.store.pool import dismiss, has_ready_work
from scrapy_dist.worker.ending import FEED_FAILED, ONE_WORKER_REASONS
from scrapy_dist.worker.member import Member

logger = logging.getLogger(__name__)

_STEP = 0.05
_FIRST_BACKOFF, _MAX_BACKOFF = 0.25, 5
# A request that kills its worker goes to the failed list after 4 deaths, and must not end the pool.
_MAX_CRASHES = 10
_MAX_FAILED_STARTS = 3
_HEALTHY_SECONDS, _HEALTHY_PAGES = 60, 100


class Process:
    """One worker. `crashes` counts those in a row of the workers that it replaces."""

    def __init__(self, plan: Plan, crashes: int) -> None:
        context = multiprocessing.get_context("spawn")  # Threads and a reactor do not survive fork.
        self.pipe, theirs = context.Pipe()
        self.os = context.Process(target=child.main, args=(plan, theirs))
        with theirs:
            self.os.start()
        self.crashes = crashes
        self.started = time.monotonic()
        self.report = Report()
        self.leaving = False
        self._parent = b""

    def answer(self, parent: bytes, hold: bool) -> None:
        self._parent = parent
        with suppress(EOFError, OSError):
            while self.pipe.poll():
                self.report = self.pipe.recv()
                self._order(hold)

    def stop(self) -> None:
        if not self.leaving:
            self.leaving = True
            self._order(hold=False)

    def _order(self, hold: bool) -> None:
        with suppress(OSError):
            self.pipe.send(Order(self._parent, self.leaving, hold))


class Supervisor:
    """Other threads only set its flags and read its figures."""

    def __init__(self, plan: Plan, member: Member, is_behind: Callable[[], bool]) -> None:
        self.ending = False  # The run is over, and workers close by themselves.
        self.draining = False
        self.killing = False
        self.queued = 0
        self.done = False
        self.problem = ""
        self.restarts = 0
        self.totals = Report()  # Of all workers so far. It has a member if any has joined.
        self.sizes: list[tuple[float, int]] = []
        self.processes: list[Process] = []
        self._plan = plan
        self._member = member
        self._store = member.store
        self._is_behind = is_behind
        self._sizer = Sizer()
        self._gone = Report()
        self._due = [(0.0, 0)] * (1 if plan.elastic else plan.size)  # When, after how many crashes.
        self._began = time.monotonic()
        self.thread = threading.Thread(target=self._run, name="scrapy-dist supervisor")

    @property
    def has_worker(self) -> bool:
        return any(each.report.member and not each.leaving for each in self.processes)

    def _run(self) -> None:
        try:
            resource_tracker.ensure_running()  # Now, since it unblocks the signals.
            # Workers inherit this, which shields them from Ctrl-C while they import.
            signal.pthread_sigmask(signal.SIG_BLOCK, child.STOP_SIGNALS)
            while self.processes or self._due:
                self._step()
        except Exception as error:
            logger.exception("The pool cannot manage its workers.")
            self.problem = f"the pool cannot manage its workers: {error}"
            for process in self.processes:
                process.os.kill()
                process.os.join()
        finally:
            self.done = True

    def _step(self) -> None:
        has_room = len(self.processes) < self._plan.size  # One that retires still counts.
        if self.ending or self.draining or self.killing:
            self._due = []
        elif self._member.link.trouble:
            pass  # A worker could not join now, and that would look like a crash loop.
        elif has_room and self._due and min(self._due)[0] <= time.monotonic():
            self._due.sort()
            self.processes = [*self.processes, Process(self._plan, self._due.pop(0)[1])]
        elif self._plan.elastic:
            self._resize()
        self._note_size()
        wait([each.os.sentinel for each in self.processes], _STEP)
        for process in self.processes:
            if self.killing:
                process.os.kill()
            elif self.draining or (self.ending and not process.report.member):
                process.stop()
            exited = process.os.exitcode is not None
            process.answer(self._member.id, self._is_behind())
            if exited:
                self._bury(process)
        self.totals = _sum(self._gone, *(each.report for each in self.processes))
        self._note_size()

    def _note_size(self) -> None:
        if not self.sizes or self.sizes[-1][1] != len(self.processes):
            self.sizes.append((time.monotonic() - self._began, len(self.processes)))

    def _resize(self) -> None:
        working = [each for each in self.processes if not each.leaving]
        ready = False
        if self.queued:
            with suppress(RedisError):
                ready = has_ready_work(self._store)
        change = self._sizer.decide(
            time.monotonic(),
            [each.report for each in working],
            room=self._plan.size - len(working) - len(self._due),
            asked=self.totals.siblings_wanted,
            queued=self.queued > 0 and not self._is_behind(),
            ready=ready,
        )
        if change > 0:
            self._due += [(0.0, 0)] * change
        elif change < 0:
            working[-1].stop()

    def _bury(self, process: Process) -> None:
        report, code = process.report, process.os.exitcode or 0
        process.pipe.close()
        if report.member:
            with suppress(RedisError):  # Then DIST_WORKER_TIMEOUT does the same.
                dismiss(self._store, report.member, died=not self.killing)
        self._gone = _sum(self._gone, report)
        self.processes = [each for each in self.processes if each is not process]
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        if self.killing:
            return
        if self.ending or self.draining:
            if code and report.member and not self._plan.items_to_parent:
                self.problem = self.problem or f"a worker {how} before it had closed its output"
        elif not process.leaving:
            self._replace(process, how)

    def _replace(self, process: Process, how: str) -> None:
        report, now = process.report, time.monotonic()
        healthy = now - process.started > _HEALTHY_SECONDS or report.pages > _HEALTHY_PAGES
        crashes = 1 if healthy and report.member else process.crashes + 1
        if report.reason == FEED_FAILED:
            self.problem, self.draining = "a worker's feed cannot be written", True
            return
        if crashes >= (_MAX_CRASHES if report.member else _MAX_FAILED_STARTS):
            self.problem = f"gave up after {crashes} crashes in a row; the last worker {how}"
            self.draining = True
            return
        backoff = min(_FIRST_BACKOFF * 2 ** (crashes - 1), _MAX_BACKOFF)
        if report.reason in ("", *ONE_WORKER_REASONS):
            logger.warning("Worker %d %s. Another starts in %g s.", process.os.pid, how, backoff)
            self.restarts += 1
        else:
            backoff = _MAX_BACKOFF  # It says that the run has ended, which the parent will hear.
        self._due.append((now + backoff, crashes))


def _sum(*reports: Report) -> Report:
    counts = ("pages", "items", "lost_items", "siblings_wanted")
    total = Report(max(each.member for each in reports), error=any(each.error for each in reports))
    for name in counts:
        setattr(total, name, sum(getattr(each, name) for each in reports))
    return total
