"""Crawl with several processes: `scrapy dist run`, from Python."""

import os
from collections.abc import Mapping
from typing import Any, Literal

from scrapy import Spider

from scrapy_dist.pool.child import request_sibling
from scrapy_dist.pool.parent import Parent
from scrapy_dist.pool.plan import Plan, project_settings
from scrapy_dist.pool.progress import Result

__all__ = ["Result", "request_sibling", "run"]


def run(
    spider: str | type[Spider],
    workers: int | None = None,
    *,
    arguments: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    pipelines: Literal["parent", "workers"] = "parent",
    elastic: bool = False,
    keep_alive: bool = False,
    progress: bool = True,
) -> Result:
    """Crawl with `workers` processes, by default one a core, and return when all have exited.

    `settings` go over the project's. Like CrawlerProcess, this runs Twisted's reactor, which a
    process can do only once. Workers import the main module, so call it under
    `if __name__ == "__main__":`. Raises DistError if the crawl cannot begin.
    """
    merged = project_settings(settings)
    if keep_alive:
        merged.set("DIST_KEEP_ALIVE", True, priority="cmdline")
    size = _cores() if workers is None else workers
    plan = Plan.make(spider, dict(arguments or {}), merged, size, pipelines, elastic)
    return Parent(plan, merged, progress).run()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
