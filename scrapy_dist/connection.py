"""From settings to a Redis client."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from redis import Redis
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, NoPermissionError, RedisError
from redis.retry import Retry
from scrapy.exceptions import NotConfigured
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object
from scrapy.utils.project import data_path

from scrapy_dist import defaults
from scrapy_dist.config import flag, number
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
    client: Redis = redis_cls(**params) if url is None else _from_url(redis_cls, url, params)
    return client


def store_client(settings: BaseSettings) -> Redis:
    return _client(settings, _STORE_PARAMS)


def address(client: Redis) -> str:
    """Where the client connects, without credentials."""
    options = client.connection_pool.connection_kwargs
    if "path" in options:
        return f"unix://{options['path']}"
    return f"{options.get('host', 'localhost')}:{options.get('port', 6379)}/{options.get('db', 0)}"


@contextmanager
def explained(client: Redis) -> Iterator[None]:
    """Turns what Redis raises into a message that says what to fix."""
    try:
        yield
    except AuthenticationError:
        raise DistError(
            f"Redis at {address(client)} refused the user name or password."
            " Check them in REDIS_URL or REDIS_PARAMS."
        ) from None
    except NoPermissionError as error:
        raise DistError(f"The user of Redis at {address(client)} lacks a right: {error}") from None
    except RedisError as error:
        raise DistError(
            f"Cannot use Redis at {address(client)}: {str(error).rstrip('.')}."
            " Check that it is running, and REDIS_URL."
        ) from None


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
    params |= overrides
    try:
        client = get_redis(url, redis_cls, **params)
        # A connection is built, and its options checked, only when first needed.
        client.connection_pool.connection_class(**client.connection_pool.connection_kwargs)
    except (TypeError, RedisError) as error:
        raise DistError(f"REDIS_URL or REDIS_PARAMS has a bad option: {error}") from None
    return client


def _from_url(redis_cls: Any, url: str, params: dict[str, Any]) -> Any:
    try:
        parts = urlsplit(url := str(url).strip())
        # An unescaped "/", "?" or "#" in a password would make a host of its first half.
        if parts.scheme == "unix" or "@" not in parts.path + parts.query + parts.fragment:
            if parts.scheme == "unix":
                params = {k: v for k, v in params.items() if k not in ("host", "port")}
            elif parts.path.strip("/"):
                int(parts.path.strip("/"))
            return redis_cls.from_url(url, **params)
    except ValueError:
        pass  # Its text may quote the password.
    raise DistError(
        "REDIS_URL must look like redis://[[user]:password@]host[:port][/db], rediss://... or"
        " unix:///path, with special characters in the password percent-encoded."
    )
