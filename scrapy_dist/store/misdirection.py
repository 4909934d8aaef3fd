"""What to write when a plain URL leads to a cluster's node, a sentinel or a replica."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote

from redis import ConnectionPool, Redis, SSLConnection, exceptions

Node = tuple[str, int]

_CLUSTER_ERRORS = (exceptions.AskError, exceptions.ClusterCrossSlotError, exceptions.ClusterError)


def node_name(node: Node) -> str:
    host, port = node
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def node_of(client: Redis) -> Node:
    options = client.connection_pool.connection_kwargs
    return options.get("host", "localhost"), options.get("port", 6379)


def diagnose(client: Redis, error: Exception) -> str | None:
    """After a refusal. It asks in database 0, because a cluster or a sentinel has no other."""
    pool, info = client.connection_pool, {}
    options: dict[str, Any] = pool.connection_kwargs | {"db": 0}
    first = ConnectionPool(pool.connection_class, **options)
    with suppress(exceptions.RedisError), Redis.from_pool(first) as probe:
        info = probe.info()
    return misdirection(client, info, error)


def misdirection(client: Redis, info: dict[str, Any], error: Exception | None = None) -> str | None:
    """Judges by INFO and, as that may be denied, by an error that the server has given."""
    pool = client.connection_pool
    options = pool.connection_kwargs
    if "sentinels" in options:
        return None
    here = options.get("path") or node_name(node_of(client))
    node = "HOST:PORT" if "path" in options else here
    scheme = "rediss" if issubclass(pool.connection_class, SSLConnection) else "redis"
    login = f"{quote(options.get('username') or '')}:PASSWORD@" if options.get("password") else ""
    db = f"/{options['db']}" if options.get("db") else ""
    keep = ", with the same TLS options" if scheme == "rediss" else ""
    if info.get("cluster_enabled") or isinstance(error, _CLUSTER_ERRORS):
        return (
            f"{here} is a node of a Redis Cluster."
            f' Set REDIS_URL = "{scheme}+cluster://{login}{node}"{keep}.'
        )
    if info.get("redis_mode", info.get("server_mode")) == "sentinel":
        service = info["master0"]["name"] if info.get("sentinel_masters") == 1 else "SERVICE"
        return (
            f"{here} is a sentinel."
            f' Set REDIS_URL = "{scheme}+sentinel://{login}{node}/{quote(str(service))}{db}"{keep}.'
            " If the sentinels have a password, give it as the option sentinel_password."
        )
    if info.get("role") == "slave" or isinstance(error, exceptions.ReadOnlyError):
        primary = node_name((str(info.get("master_host", "HOST")), info.get("master_port", "PORT")))
        return (
            f"{here} is a replica, and a crawl needs the primary."
            f' Set REDIS_URL = "{scheme}://{login}{primary}{db}"{keep}, or follow failovers with'
            f" {scheme}+sentinel://."
        )
    return None
