"""From a URL and redis-py's options to a client of the right kind."""

from typing import Any, cast

from redis import Redis
from redis.cluster import RedisCluster

from scrapy_dist.connection.cluster import cluster_client
from scrapy_dist.connection.sentinel import sentinel_pool
from scrapy_dist.connection.tls import checked_tls
from scrapy_dist.connection.url import Location, check_option, read_url
from scrapy_dist.errors import DistError

_PLACE = ("host", "port", "unix_socket_path")


def build_client(
    url: str | None, redis_cls: Any, params: dict[str, Any], overrides: dict[str, Any]
) -> Redis:
    """The URL wins over `params`, and `overrides` over both."""
    location = Location("server", [], "", {}) if url is None else read_url(str(url))
    if url is not None:
        replaced = ("unix_socket_path",) if location.kind == "server" else _PLACE
        params = {name: value for name, value in params.items() if name not in replaced}
    options = checked_tls(params | location.options | overrides)
    if location.kind != "sentinel" and any(name.startswith("sentinel_") for name in options):
        raise DistError("The sentinel_* options need a REDIS_URL that starts with redis+sentinel.")
    is_cluster_class = isinstance(redis_cls, type) and issubclass(redis_cls, RedisCluster)
    if location.kind == "cluster" or is_cluster_class:
        return cast("Redis", _cluster(location, redis_cls, options, is_cluster_class))
    if location.kind == "sentinel":
        client = redis_cls.from_pool(sentinel_pool(location.nodes, location.service, options))
    elif url is None:
        client = redis_cls(**options)
    elif path := options.pop("unix_socket_path", None):
        client = redis_cls.from_url("unix://", path=path, **options)
    else:
        tls = options.pop("ssl", False)
        client = redis_cls.from_url("rediss://" if tls else "redis://", **options)
    return cast("Redis", client)


def _cluster(location: Location, redis_cls: Any, options: dict[str, Any], fits: bool) -> Any:
    if location.kind in ("unix", "sentinel") or not (fits or redis_cls is Redis):
        raise DistError(
            "The redis_cls of REDIS_PARAMS does not fit REDIS_URL: a cluster, and nothing else,"
            " takes a subclass of redis.cluster.RedisCluster."
        )
    for name in options:
        check_option(name, "REDIS_PARAMS")  # RedisCluster ignores what it does not know.
    single = (options.pop("host", "localhost"), options.pop("port", 6379))
    listed = [(node.host, node.port) for node in options.pop("startup_nodes", ())]
    nodes = location.nodes or listed or [single]
    return cluster_client(nodes, redis_cls if fits else RedisCluster, options)
