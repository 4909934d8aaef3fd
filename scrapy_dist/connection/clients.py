"""From a URL and redis-py's options to a client of the right kind."""

from typing import Any, cast

from redis import Redis

from scrapy_dist.connection.cluster import cluster_client
from scrapy_dist.connection.url import read_url
from scrapy_dist.errors import DistError


def build_client(
    url: str | None, redis_cls: Any, params: dict[str, Any], overrides: dict[str, Any]
) -> Redis:
    """The URL wins over `params`, and `overrides` over both."""
    if url is None:
        return cast("Redis", redis_cls(**params | overrides))
    location = read_url(str(url))
    options = params | location.options | overrides
    if location.kind == "cluster":
        options = {k: v for k, v in options.items() if k not in ("host", "port")}
        return cast("Redis", cluster_client(location.nodes, options))
    if location.kind == "sentinel":
        raise DistError("Sentinel is not supported yet.")
    if path := options.pop("unix_socket_path", None):
        options = {k: v for k, v in options.items() if k not in ("host", "port")}
        return cast("Redis", redis_cls.from_url("unix://", path=path, **options))
    scheme = "rediss" if options.pop("ssl", False) else "redis"
    return cast("Redis", redis_cls.from_url(f"{scheme}://", **options))
