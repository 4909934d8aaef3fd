"""The settings, read and checked once."""

import codecs
import math
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from scrapy_dist import defaults
from scrapy_dist.errors import DistError
from scrapy_dist.store.keys import Keys
from scrapy_dist.store.spread.layout import MAX_PARTITIONS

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
    "DIST_SEEN_TTL",
    "DIST_SHARE_COOKIES",
    "DIST_TYPES",
    "DIST_WAIT_REPLICAS",
    "DIST_WORKER_TIMEOUT",
)


@dataclass(frozen=True)
class Config:
    keys: Keys
    partitions: int | None
    replicas: int | None
    seed_type: str
    seed_encoding: str
    seed_batch: int | None  # Seeds under way for each worker, if the spider sets that.
    worker_timeout: float
    keep_alive: bool
    max_idle_time: float
    persist: bool
    flush_on_start: bool
    seen: str
    seen_ttl: float  # 0 for none.
    polite_fleet: bool
    obey_crawl_delay: bool
    retry_after_max: float
    share_cookies: bool


def read_config(settings: BaseSettings, name: str, spider: Any = None) -> Config:
    """`spider` is the spider or its class, where there is one: its attributes win."""
    _refuse_misspellings(settings)
    queue_class(settings)
    seed_key = getattr(spider, "redis_key", None)
    idle_time = getattr(spider, "max_idle_time", None)
    if idle_time is None:
        max_idle_time = number(settings, "MAX_IDLE_TIME_BEFORE_CLOSE", 0)
    else:
        max_idle_time = number({"max_idle_time": idle_time}, "max_idle_time", 0)
    waits = bool(seed_key or getattr(spider, "waits_for_seeds", False))
    return Config(
        keys=_keys(settings, name, seed_key),
        partitions=_count(settings, "DIST_PARTITIONS", 1, MAX_PARTITIONS),
        replicas=_count(settings, "DIST_WAIT_REPLICAS", 0, 100),
        seed_type=_seed_type(settings),
        seed_encoding=_seed_encoding(settings, spider),
        seed_batch=_seed_batch(settings, spider),
        worker_timeout=number(settings, "DIST_WORKER_TIMEOUT", 15, minimum=1),
        keep_alive=flag(settings, "DIST_KEEP_ALIVE", waits),
        max_idle_time=max_idle_time,
        persist=flag(settings, "SCHEDULER_PERSIST"),
        flush_on_start=flag(settings, "SCHEDULER_FLUSH_ON_START"),
        seen=choice(settings, "DIST_SEEN", "exact", "bloom"),
        seen_ttl=_seen_ttl(settings),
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


def _count(settings: BaseSettings, name: str, least: int, most: int) -> int | None:
    if (given := settings.get(name)) is None:
        return None
    if not str(given).isdecimal() or not least <= int(given) <= most:
        raise DistError(f"{name} must be a whole number from {least} to {most}, not {given!r}.")
    return int(given)


def choice(settings: BaseSettings, name: str, *allowed: str) -> str:
    """The first of `allowed` is the default."""
    value = str(settings.get(name, allowed[0])).lower()
    if value not in allowed:
        options = " or ".join(map(repr, allowed))
        raise DistError(f"{name} must be {options}, not {settings[name]!r}.")
    return value


def _refuse_misspellings(settings: BaseSettings) -> None:
    # Only near misses: a project may have DIST_ settings of its own.
    ours = {name.removeprefix("DIST_") for name in _OUR_SETTINGS}
    given = {name[5:] for name in map(str, settings) if name.startswith("DIST_")}
    for name in given - ours:
        for meant in get_close_matches(name, ours - given, n=1, cutoff=0.85):
            raise DistError(f"DIST_{name} is not a setting. Did you mean DIST_{meant}?")


def queue_class(settings: BaseSettings) -> Any:
    given = settings.get("SCHEDULER_QUEUE_CLASS")
    if isinstance(given, str):  # scrapy-redis itself need not be installed.
        given = given.replace("scrapy_redis.queue.", "scrapy_dist.queue.")
    try:
        cls = load_object(given) if given else None
    except (ImportError, NameError, TypeError, ValueError) as error:
        raise DistError(f"Cannot load SCHEDULER_QUEUE_CLASS: {error}") from None
    if cls and not isinstance(cls, type):
        raise DistError(f"SCHEDULER_QUEUE_CLASS must be a class, not {given!r}.")
    return cls


def _seen_ttl(settings: BaseSettings) -> float:
    given = settings.get("DIST_SEEN_TTL")
    if given in (None, "", "0", 0):
        return 0
    if given is True:
        raise DistError("DIST_SEEN_TTL must be a number of seconds, not True.")
    return number(settings, "DIST_SEEN_TTL", 0, minimum=1)


def _seed_encoding(settings: BaseSettings, spider: Any) -> str:
    given = getattr(spider, "redis_encoding", None) or settings.get("REDIS_ENCODING")
    try:
        return codecs.lookup(given or defaults.REDIS_ENCODING).name
    except (LookupError, TypeError):
        raise DistError(f"REDIS_ENCODING or redis_encoding is no encoding: {given!r}.") from None


def _seed_batch(settings: BaseSettings, spider: Any) -> int | None:
    default = settings.getint("CONCURRENT_REQUESTS")
    given = getattr(spider, "redis_batch_size", None)
    if given in (None, default):
        return None
    return int(number({"redis_batch_size": given}, "redis_batch_size", 1, minimum=1))


def _seed_type(settings: BaseSettings) -> str:
    if flag(settings, "REDIS_START_URLS_AS_SET"):
        return "set"
    return "zset" if flag(settings, "REDIS_START_URLS_AS_ZSET") else "list"


def _keys(settings: BaseSettings, name: str, seed_key: Any) -> Keys:
    prefix = settings.get("DIST_PREFIX", "dist")
    if not isinstance(prefix, str) or not prefix or {"{", "}"} & set(prefix):
        raise DistError(f"DIST_PREFIX must be a text without braces, not {prefix!r}.")
    queue, seen = scrapy_redis_keys(settings, name)
    usual_queue, usual_seen = scrapy_redis_keys(BaseSettings(), name)
    return Keys(
        prefix=prefix,
        spider=name,
        job=_job(settings),
        stats=_public_key(settings, name, "STATS_KEY", "stats"),
        items=_public_key(settings, name, "REDIS_ITEMS_KEY", "items"),
        seeds=seed_keys(settings, name, seed_key),
        queue_name=None if queue == usual_queue else queue,
        seen_name=None if seen == usual_seen else seen,
    )


def seed_keys(settings: BaseSettings, name: str, redis_key: Any) -> tuple[str, ...]:
    if not redis_key:
        return (_public_key(settings, name, "REDIS_START_URLS_KEY", "start_urls"),)
    templates = redis_key if isinstance(redis_key, list | tuple) else [redis_key]
    return tuple(fill_key("redis_key", template, name) for template in templates)


def scrapy_redis_keys(settings: BaseSettings, name: str) -> tuple[str, str]:
    """Where scrapy-redis would keep the queue and the seen-set."""
    queue, seen = (
        fill_key(setting, settings.get(setting) or getattr(defaults, setting), name)
        for setting in ("SCHEDULER_QUEUE_KEY", "SCHEDULER_DUPEFILTER_KEY")
    )
    return queue, seen


def fill_key(setting: str, template: Any, name: str) -> str:
    if isinstance(template, str) and template.strip():
        with suppress(KeyError, TypeError, ValueError):
            return template % {"name": name, "spider": name} if "%(" in template else template
    raise DistError(
        f"{setting} must be a text that may hold %(name)s or %(spider)s, not {template!r}."
    )


def _job(settings: BaseSettings) -> str | None:
    return None if settings.get("DIST_JOB") in (None, "") else str(settings["DIST_JOB"])


def _public_key(settings: BaseSettings, name: str, setting: str, suffix: str) -> str:
    if template := settings.get(setting):
        return fill_key(setting, template, name)
    return ":".join(part for part in (name, _job(settings), suffix) if part)
