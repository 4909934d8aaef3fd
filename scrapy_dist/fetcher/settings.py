"""The Scrapy settings of a fetch, and how they reach its workers."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, Settings, default_settings

from scrapy_dist.config import flag
from scrapy_dist.errors import DistError
from scrapy_dist.store.keys import FETCH_SPIDER

SPIDER = FETCH_SPIDER
GIVEN = SETTINGS_PRIORITIES["cmdline"]
_FIXED_PRIORITY = GIVEN + 10

_DEFAULTS = {
    "DIST_EMBEDDED": True,
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "METAREFRESH_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "RETRY_PRIORITY_ADJUST": 1,  # Later results wait for it.
    "TELNETCONSOLE_ENABLED": False,
}

# What a project sets for its spiders must not end a fetch, drop a result or mix two up.
_FIXED: dict[str, Any] = {
    "BOT_NAME": SPIDER,
    "DIST_KEEP_ALIVE": True,
    "DIST_PARTITIONS": 1,
    "DIST_SEEN": "exact",
    "DIST_SEEN_TTL": None,
    "DIST_SHARE_COOKIES": False,
    "DUPEFILTER_CLASS": "scrapy_dist.dupefilter.RFPDupeFilter",
    "HTTPCACHE_ENABLED": False,
    "SCHEDULER": "scrapy_dist.scheduler.Scheduler",
    "SPIDER_MODULES": [],
    **dict.fromkeys(("JOBDIR", "SCHEDULER_QUEUE_CLASS")),
    # A fetch deletes its keys, so it must share none.
    **dict.fromkeys(("SCHEDULER_DUPEFILTER_KEY", "SCHEDULER_QUEUE_KEY")),
    **dict.fromkeys(("REDIS_START_URLS_AS_SET", "REDIS_START_URLS_AS_ZSET"), False),
    **dict.fromkeys(("SCHEDULER_FLUSH_ON_START", "SCHEDULER_PERSIST"), False),
    **dict.fromkeys(("MAX_IDLE_TIME_BEFORE_CLOSE", "URLLENGTH_LIMIT"), 0),
}

# Hosts that join take these from the owner. None names code, so Redis chooses no import.
_TERMS = (
    *("CONCURRENT_REQUESTS", "CONCURRENT_REQUESTS_PER_DOMAIN", "DOWNLOAD_DELAY", "DOWNLOAD_SLOTS"),
    *("AUTOTHROTTLE_ENABLED", "AUTOTHROTTLE_START_DELAY", "AUTOTHROTTLE_TARGET_CONCURRENCY"),
    *("DIST_OBEY_CRAWL_DELAY", "DIST_POLITENESS", "DIST_WORKER_TIMEOUT", "ROBOTSTXT_OBEY"),
    *("DOWNLOAD_MAXSIZE", "DOWNLOAD_TIMEOUT", "DOWNLOAD_VERIFY_CERTIFICATES"),
    *("METAREFRESH_ENABLED", "REDIRECT_ENABLED", "REDIRECT_MAX_TIMES"),
    *("RETRY_ENABLED", "RETRY_HTTP_CODES", "RETRY_TIMES"),
    *("COMPRESSION_ENABLED", "COOKIES_ENABLED", "DEFAULT_REQUEST_HEADERS", "USER_AGENT"),
)


def fetch_settings(
    base: Settings, concurrency: int | None = None, follow_redirects: bool | None = None
) -> Settings:
    settings = base.copy()
    settings.setdict(_DEFAULTS, "command")
    settings.setdict(_FIXED, _FIXED_PRIORITY)
    if concurrency is not None:
        if type(concurrency) is not int or concurrency < 1:
            raise DistError(f"concurrency must be a whole number, at least 1, not {concurrency!r}.")
        settings.set("CONCURRENT_REQUESTS", concurrency, GIVEN)
        if not settings.getpriority("CONCURRENT_REQUESTS_PER_DOMAIN"):
            settings.set("CONCURRENT_REQUESTS_PER_DOMAIN", concurrency, GIVEN)
    if follow_redirects is not None:
        settings.set("REDIRECT_ENABLED", follow_redirects, GIVEN)
    return settings


def worker_settings(base: Settings, given: dict[str, Any]) -> Settings:
    base.setdict(given, GIVEN)
    settings = fetch_settings(base)
    for name in ("FEEDS", "ITEM_PIPELINES", "SPIDER_MIDDLEWARES"):
        settings[name].clear()
    settings["SPIDER_MIDDLEWARES"]["scrapy.spidermiddlewares.httperror.HttpErrorMiddleware"] = None
    for name in list(settings):
        if str(name).startswith("CLOSESPIDER_"):
            settings.set(name, 0, _FIXED_PRIORITY)
    settings["DOWNLOADER_MIDDLEWARES"].update(
        {
            "scrapy.downloadermiddlewares.cookies.CookiesMiddleware": None,
            "scrapy_dist.fetcher.cookies.OwnCookies": 700,
        },
        _FIXED_PRIORITY,
    )
    is_known = hasattr(default_settings, "DOWNLOAD_VERIFY_CERTIFICATES")
    if flag(settings, "DOWNLOAD_VERIFY_CERTIFICATES") and not is_known:
        factory = "scrapy.core.downloader.contextfactory.BrowserLikeContextFactory"
        settings.set("DOWNLOADER_CLIENTCONTEXTFACTORY", factory, "command")
    return settings


def as_given(values: Mapping[Any, Any]) -> Settings:
    """A caller's dict or Settings, as if all that it changes came from the command line."""
    if isinstance(values, BaseSettings):
        values = {name: values[name] for name in values if values.getpriority(name)}
    settings = Settings()
    settings.setdict({name: _plain(name, value) for name, value in values.items()}, GIVEN)
    return settings


def given_values(settings: Settings) -> dict[str, Any]:
    names = (str(name) for name in settings if settings.getpriority(name) == GIVEN)
    return {name: _plain(name, settings[name]) for name in names}


def terms_of(settings: Settings) -> dict[str, Any]:
    return {name: _plain(name, settings[name]) for name in _TERMS if settings[name] is not None}


def adopt_terms(settings: Settings, terms: dict[str, Any]) -> None:
    for name in _TERMS:
        if name in terms and settings.getpriority(name) != GIVEN:
            settings.set(name, terms[name], GIVEN)


def _plain(name: str, value: Any) -> Any:
    """As JSON can carry it, with a class as its import path."""
    if isinstance(value, Mapping):
        return {_plain(name, key): _plain(name, each) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(name, each) for each in value]
    if isinstance(value, PathLike):
        return str(value)
    if isinstance(value, type) and value.__module__ != "__main__":
        return f"{value.__module__}.{value.__qualname__}"
    if isinstance(value, str | int | float | None):
        return value
    raise DistError(
        f"The setting {name} cannot go to the worker process. Use plain data, and classes that"
        " can be imported from a module."
    )
