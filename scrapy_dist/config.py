"""The settings, read and checked once."""

import math
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from scrapy.settings import BaseSettings

from scrapy_dist.errors import DistError
from scrapy_dist.store.keys import Keys

_OUR_SETTINGS = (
    "DIST_EMBEDDED",
    "DIST_JOB",
    "DIST_KEEP_ALIVE",
    "DIST_OBEY_CRAWL_DELAY",
    "DIST_PARTITIONS",
    "DIST_POLITENESS",
    "DIST_PREFIX",
    "DIST_RETRY_AFTER_MAX",
    "DIST_SEEN",
    "DIST_SHARE_COOKIES",
    "DIST_TYPES",
    "DIST_WORKER_TIMEOUT",
)


@dataclass(frozen=True)
class Config:
    keys: Keys
    seed_type: str
    worker_timeout: float
    keep_alive: bool
    max_idle_time: float
    persist: bool
    flush_on_start: bool
    polite_fleet: bool
    obey_crawl_delay: bool
    retry_after_max: float
    share_cookies: bool


def read_config(settings: BaseSettings, name: str, spider: Any = None) -> Config:
    """`spider` is the spider or its class, where there is one: its attributes win."""
    _refuse_misspellings(settings)
    choice(settings, "DIST_SEEN", "exact")
    choice(settings, "DIST_PARTITIONS", "1")
    seed_key = getattr(spider, "redis_key", None)
    idle_time = getattr(spider, "max_idle_time", None)
    if idle_time is None:
        max_idle_time = number(settings, "MAX_IDLE_TIME_BEFORE_CLOSE", 0)
    else:
        max_idle_time = number({"max_idle_time": idle_time}, "max_idle_time", 0)
    waits = bool(seed_key or getattr(spider, "waits_for_seeds", False))
    return Config(
        keys=_keys(settings, name, seed_key),
        seed_type=_seed_type(settings),
        worker_timeout=number(settings, "DIST_WORKER_TIMEOUT", 15, minimum=1),
        keep_alive=flag(settings, "DIST_KEEP_ALIVE", waits),
        max_idle_time=max_idle_time,
        persist=flag(settings, "SCHEDULER_PERSIST"),
        flush_on_start=flag(settings, "SCHEDULER_FLUSH_ON_START"),
        polite_fleet=choice(settings, "DIST_POLITENESS", "fleet", "worker") == "fleet",
        obey_crawl_delay=flag(settings, "DIST_OBEY_CRAWL_DELAY"),
        retry_after_max=number(settings, "DIST_RETRY_AFTER_MAX", 300),
        share_cookies=flag(settings, "DIST_SHARE_COOKIES", True),
    )


def flag(settings: BaseSettings, name: str, default: bool = False) -> bool:
    try:
        return settings.getbool(name, default)
    except (ValueError, TypeError):
        raise DistError(f"{name} must be True or False, not {settings[name]!r}.") from None


def number(
    settings: BaseSettings | dict[str, Any], name: str, default: float, minimum: float = 0
) -> float:
    given = settings.get(name, default)
    try:
        value = float(given)
    except (ValueError, TypeError):
        value = math.nan
    if not minimum <= value < math.inf:
        raise DistError(f"{name} must be a number, at least {minimum}, not {given!r}.")
    return value


def choice(settings: BaseSettings, name: str, *allowed: str) -> str:
    """The first of `allowed` is the default."""
    value = str(settings.get(name, allowed[0])).lower()
    if value not in allowed:
        options = " or ".join(map(repr, allowed))
        raise DistError(f"{name} must be {options}, not {settings[name]!r}.")
    return value


def _refuse_misspellings(settings: BaseSettings) -> None:
    # Only near misses: a project may have DIST_ settings of its own.
    for name in map(str, settings):
        if name.startswith("DIST_") and name not in _OUR_SETTINGS:
            for meant in get_close_matches(name, _OUR_SETTINGS, n=1, cutoff=0.85):
                raise DistError(f"{name} is not a setting. Did you mean {meant}?")


def _seed_type(settings: BaseSettings) -> str:
    if flag(settings, "REDIS_START_URLS_AS_SET"):
        return "set"
    return "zset" if flag(settings, "REDIS_START_URLS_AS_ZSET") else "list"


def _keys(settings: BaseSettings, name: str, seed_key: Any) -> Keys:
    prefix = settings.get("DIST_PREFIX", "dist")
    if not isinstance(prefix, str) or not prefix or {"{", "}"} & set(prefix):
        raise DistError(f"DIST_PREFIX must be a text without braces, not {prefix!r}.")
    job = None if settings.get("DIST_JOB") in (None, "") else str(settings["DIST_JOB"])

    def key(setting: str, suffix: str, template: Any = None) -> str:
        template = template or settings.get(setting)
        if not template:
            return ":".join(part for part in (name, job, suffix) if part)
        try:
            return str(template % {"name": name, "spider": name})
        except (KeyError, TypeError, ValueError):
            raise DistError(
                f"{setting} must be a text that may hold %(name)s or %(spider)s, not {template!r}."
            ) from None

    seed_keys = seed_key if seed_key and isinstance(seed_key, list | tuple) else [seed_key]
    seed_setting = "redis_key" if seed_key else "REDIS_START_URLS_KEY"
    return Keys(
        prefix=prefix,
        spider=name,
        job=job,
        stats=key("STATS_KEY", "stats"),
        items=key("REDIS_ITEMS_KEY", "items"),
        seeds=tuple(key(seed_setting, "start_urls", template) for template in seed_keys),
    )
