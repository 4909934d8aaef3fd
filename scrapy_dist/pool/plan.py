"""What a pool is to do, in the form in which each worker gets it."""

import os
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from scrapy import Spider
from scrapy.settings import BaseSettings, Settings
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.project import get_project_settings

from scrapy_dist.errors import DistError

MAX_WORKERS = 256


@dataclass
class Plan:
    spider: str | type[Spider]
    arguments: dict[str, Any]
    settings: list[tuple[str, Any, int]]  # With their priorities.
    size: int
    items_to_parent: bool
    elastic: bool
    id: str = field(default_factory=lambda: os.urandom(6).hex())

    @classmethod
    def make(
        cls,
        spider: str | type[Spider],
        arguments: dict[str, Any],
        settings: Settings,
        size: int,
        pipelines: str,
        elastic: bool,
    ) -> Self:
        if not isinstance(size, int) or not 1 <= size <= MAX_WORKERS:
            raise DistError(f"The number of workers must be 1 to {MAX_WORKERS}, not {size!r}.")
        if pipelines not in ("parent", "workers"):
            raise DistError(f"pipelines must be 'parent' or 'workers', not {pipelines!r}.")
        if isinstance(spider, str) and spider not in get_spider_loader(settings).list():
            raise DistError(f"There is no spider {spider!r} here. `scrapy list` names them.")
        _must_travel("The spider", spider)
        for name, value in arguments.items():
            _must_travel(f"The spider argument {name!r}", value)
        return cls(spider, arguments, _entries(settings), size, pipelines == "parent", elastic)

    def worker_settings(self) -> Settings:
        settings = get_project_settings()
        for name, value, priority in self.settings:
            settings.set(name, value, priority)
        return settings


def project_settings(overrides: Mapping[str, Any] | None) -> Settings:
    """A plain mapping counts as -s does. A Settings object keeps its priorities."""
    settings = get_project_settings()
    settings.update(overrides, priority="cmdline")
    return settings


def _entries(settings: BaseSettings) -> list[tuple[str, Any, int]]:
    """Also the project's own, so that one that is made of the time, say, is the same for all."""
    project, entries = get_project_settings(), []
    for name, value in settings.items():
        try:
            _must_travel(f"The setting {name}", value)
        except DistError:
            if value != project[name]:  # Otherwise the worker finds it in the settings module.
                raise
        else:
            entries.append((name, value, settings.getpriority(name) or 0))
    return entries


def _must_travel(what: str, value: Any) -> None:
    try:
        pickle.dumps(value)  # As multiprocessing will, for the new process's standard input.
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise DistError(
            f"{what} cannot be passed to a worker process: {error}. Define classes and functions"
            " at the top level of a module, and open handles in the spider's open_worker()."
        ) from None
