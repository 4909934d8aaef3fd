"""From settings to a Redis client."""

from pathlib import Path
from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisError
from redis.retry import Retry
from scrapy.exceptions import NotConfigured
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object
from scrapy.utils.project import data_path

from scrapy_dist import defaults
from scrapy_dist.config import flag, number
from scrapy_dist.connection.clients import build_client
from scrapy_dist.connection.trouble import address as address
from scrapy_dist.connection.trouble import explained as explained
from scrapy_dist.embedded.server import embedded_socket
from scrapy_dist.errors import DistError

_ADDRESS_SETTINGS = ("REDIS_URL", "REDIS_HOST", "REDIS_PORT", "REDIS_DB", "REDIS_PARAMS")

SOCKET_TIMEOUT = 5

# The store's calls decide for themselves when to try again, and need bytes.
_STORE_PARAMS = {
    "decode_responses": False,
    "encoding": "utf-8",
    "retry": Retry(NoBackoff(), 0),
    "socket_connect_timeout": 3,
    "socket_timeout": SOCKET_TIMEOUT,
}


def is_embedded(settings: BaseSettings) -> bool:
    # An empty REDIS_URL is a setting gone wrong, and must not start a private crawl.
    configured = any(settings.get(name) not in (None, {}) for name in _ADDRESS_SETTINGS)
    return flag(settings, "DIST_EMBEDDED") and not configured


def get_redis_from_settings(settings: BaseSettings) -> Redis:
    """A synchronous client for the project's own use."""
    own = {"encoding": settings["REDIS_ENCODING"]} if settings.get("REDIS_ENCODING") else {}
    if flag(settings, "REDIS_DECODE_RESPONSES"):
        own["decode_responses"] = True
    return _client(settings, own)


from_settings = get_redis_from_settings


def get_redis(url: str | None = None, redis_cls: Any = Redis, **params: Any) -> Redis:
    return build_client(url, redis_cls, params, {})


def store_client(settings: BaseSettings) -> Redis:
    return _client(settings, _STORE_PARAMS)


def _data_directory() -> Path:
    try:
        return Path(data_path("dist"))
    except NotConfigured:  # A settings module without a scrapy.cfg, as under Scrapyd.
        return Path(".scrapy", "dist")


def _client(settings: BaseSettings, overrides: dict[str, Any]) -> Redis:
    try:
        params = defaults.REDIS_PARAMS | settings.getdict("REDIS_PARAMS")
    except (ValueError, TypeError):
        raise DistError("REDIS_PARAMS must be a dict.") from None
    if is_embedded(settings):
        params["unix_socket_path"] = str(embedded_socket(_data_directory().resolve()))
    if settings.get("REDIS_HOST"):
        params["host"] = settings["REDIS_HOST"]
    for setting, param in (("REDIS_PORT", "port"), ("REDIS_DB", "db")):
        if settings.get(setting) not in (None, ""):
            params[param] = int(number(settings, setting, 0))
    url = settings.get("REDIS_URL", params.pop("url", None))
    if not url and "host" in params:
        url = None
    try:
        redis_cls = load_object(params.pop("redis_cls", defaults.REDIS_CLS))
    except (ImportError, NameError, TypeError, ValueError) as error:
        raise DistError(f"Cannot load the redis_cls of REDIS_PARAMS: {error}") from None
    try:
        client = build_client(url, redis_cls, params, overrides)
        # A connection is built, and its options checked, only when first needed.
        if pool := getattr(client, "connection_pool", None):
            pool.connection_class(**pool.connection_kwargs)
    except (TypeError, RedisError) as error:
        raise DistError(f"REDIS_URL or REDIS_PARAMS has a bad option: {error}") from None
    return client
