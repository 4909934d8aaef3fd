"""Runs the one crawler of a pool's process, the parent or a worker."""

import asyncio
import sys
from contextlib import suppress
from typing import Any, Protocol

from scrapy.crawler import AsyncCrawlerProcess, Crawler, CrawlerProcess
from scrapy.settings import BaseSettings, Settings
from scrapy.utils.misc import load_object
from twisted.internet.defer import Deferred

from scrapy_dist.addon import Addon
from scrapy_dist.errors import DistError
from scrapy_dist.pool.plan import Plan
from scrapy_dist.scheduler import Scheduler
from scrapy_dist.worker.worker import Worker

FORCED = 100  # A settings priority above that of -s.

_ASYNCIO_REACTOR = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"
_LAST = 10**9

_reactor_used = False


class Role(Protocol):
    def configure(self, crawler: Crawler) -> None:
        """The spider exists, and every other source of settings has had its say."""

    def joined(self, worker: Worker) -> None:
        """Nothing has been exchanged yet, and pipelines and feeds are not open."""


def crawl(plan: Plan, settings: Settings, role: Role) -> None:
    """Raises what kept the crawl from starting. Signals are the role's business."""
    global _reactor_used
    reactor = settings.getbool("TWISTED_REACTOR_ENABLED", True)
    _check_process(needs_reactor=reactor)
    process: Any
    if not reactor or settings["TWISTED_REACTOR"] == _ASYNCIO_REACTOR:
        process = AsyncCrawlerProcess(settings)
    else:
        process = CrawlerProcess(settings)
    _reactor_used |= reactor
    crawler = process.create_crawler(plan.spider)
    addons = {**crawler.settings.getdict("ADDONS"), _addon(crawler, role): _LAST}
    crawler.settings.set("ADDONS", addons, FORCED)
    crawling = process.crawl(crawler, **plan.arguments)
    if isinstance(crawling, Deferred):
        failures: list[Any] = []
        crawling.addErrback(failures.append)
        process.start(install_signal_handlers=False)
        for failure in failures:
            failure.raiseException()
    else:
        process.start(install_signal_handlers=False)
        if crawling.done():
            crawling.result()


def _check_process(*, needs_reactor: bool) -> None:
    running = getattr(sys.modules.get("twisted.internet.reactor"), "running", False)
    with suppress(RuntimeError):
        running = running or asyncio.get_running_loop()
    if running or (needs_reactor and _reactor_used):
        raise DistError(
            "A pool runs an event loop of its own, once in a process, and this process has run"
            " one. Start `scrapy dist run`, or a script that calls run(), as a subprocess."
        )


def _addon(crawler: Crawler, role: Role) -> type:
    class PoolAddon:
        def update_settings(self, settings: BaseSettings) -> None:
            if not settings.getpriority("SCHEDULER"):
                Addon().update_settings(settings)
            settings.set("SCHEDULER", _scheduler(settings, role), FORCED)
            role.configure(crawler)

    return PoolAddon


def _scheduler(settings: BaseSettings, role: Role) -> type:
    configured: Any = load_object(settings["SCHEDULER"])
    if Scheduler not in configured.__mro__:  # To issubclass, any scheduler is one.
        raise DistError(
            f"A pool needs scrapy_dist.scheduler.Scheduler, and SCHEDULER is"
            f" {settings['SCHEDULER']!r}. Remove that setting."
        )

    class PoolScheduler(configured):  # type: ignore[misc]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            role.joined(self.worker)

    return PoolScheduler
