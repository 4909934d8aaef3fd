"""Entering a run, or being told why not."""

import json
import logging
import os
import time
from hashlib import sha256
from pathlib import Path
from typing import Any

from scrapy.crawler import Crawler

from scrapy_dist.config import Config
from scrapy_dist.connection import address, explained, is_embedded
from scrapy_dist.connection.outage import despite_outages
from scrapy_dist.errors import DistError
from scrapy_dist.store.crawl import Admission, Application, Store
from scrapy_dist.store.seen import seen_refusal
from scrapy_dist.store.server import inspect_server
from scrapy_dist.worker.last_run import wait_for_last_run
from scrapy_dist.worker.private.invocation import spider_arguments

logger = logging.getLogger(__name__)

# Past this age a process is a service that starts crawls on demand, not a slow starter.
_MAX_STARTUP = 300

_imported = time.monotonic()
_has_crawled = False
_only_joins = False


def never_start_a_run() -> None:
    """For a pool's worker, however late it starts: a run that has ended was its pool's."""
    global _only_joins
    _only_joins = True


def process_age() -> float:
    if _only_joins:
        return time.time()  # Older than any run.
    try:
        ticks = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19])
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    except OSError:
        age = time.monotonic() - _imported
    return 0 if _has_crawled or age > _MAX_STARTUP else age


def note_crawl_closed() -> None:
    """From now on, a crawl that this process starts is meant as a new one."""
    global _has_crawled
    _has_crawled = True


def digest(value: Any) -> str:
    """Arguments and feed URIs can hold secrets, so only their digests are stored."""
    try:
        text = json.dumps(value, sort_keys=True, default=lambda other: type(other).__name__)
    except (TypeError, ValueError):
        text = type(value).__name__
    return sha256(text.encode()).hexdigest()[:24]


def argument_digests(crawler: Crawler) -> dict[str, str] | None:
    arguments = spider_arguments(crawler)
    if arguments is None:
        return None
    return {name: digest(value) for name, value in arguments.items() if name != "_job"}


def join(crawler: Crawler, config: Config, store: Store, application: Application) -> Admission:
    """Returns when the worker is in, the run is over for it, or its feeds are refused."""
    with explained(store.client):
        server = despite_outages(store.client, lambda: inspect_server(store.client))
        server.check()
        admission = despite_outages(store.client, lambda: _apply(store, application))
    where = f"Redis at {address(store.client)}"
    if is_embedded(crawler.settings):
        where = f"the embedded {where}"
    name = config.keys.spider + (f" (job {config.keys.job})" if config.keys.job else "")
    match admission.outcome:
        case "bot":
            raise DistError(
                f"The crawl of {name} on {where} belongs to the project {admission.detail!r}, and"
                f" this one's BOT_NAME is {application.bot!r}. Give it its own DIST_PREFIX."
            )
        case "seen":
            raise seen_refusal(f"{name} on {where}", admission, application)
        case "arguments":
            raise DistError(
                f"The spider argument {admission.detail!r} differs from that of the unfinished run"
                f" of {name} on {where}. Pass the same arguments to join it, or set DIST_JOB to"
                " run a separate crawl."
            )
        case "ended":
            logger.info(
                "The run of %s on %s ended while this worker was starting, so it exits too.",
                *(name, where),
            )
        case "finished":
            logger.warning(
                "%s on %s has ended. To crawl again, set another DIST_JOB, or"
                " SCHEDULER_FLUSH_ON_START.",
                *(name, where),
            )
        case "starts" | "joins" | "resumes":
            what = "a new run" if admission.outcome == "starts" else "the run"
            logger.info(
                "Worker %s %s %s of %s on %s",
                *(application.name, admission.outcome, what, name, where),
            )
            if server.persistent is False:
                logger.warning(
                    "%s keeps nothing on disk, so its restart would lose the crawl."
                    " Set `appendonly yes` in its configuration.",
                    where,
                )
    return admission


def _apply(store: Store, application: Application) -> Admission:
    age = process_age()

    def attempt(waited: float) -> Admission | None:
        application.process_age = age and age + waited
        admission = store.join(application)
        return None if admission.outcome == "wait" else admission

    return wait_for_last_run(attempt, "its workers are still closing")
