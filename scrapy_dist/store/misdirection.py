"""What to write when a plain URL leads to a cluster's node, a sentinel or a replica."""

from typing import Any
from urllib.parse import quote

from redis import Redis, SSLConnection, exceptions

Node = tuple[str, int]

_CLUSTER_ERRORS = (exceptions.AskError, exceptions.ClusterCrossSlotError, exceptions.ClusterError)


def node_name(node: Node) -> str:
    host, port = node
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def node_of(client: Redis) -> Node:
    options = client.connection_pool.connection_kwargs
    return options.get("host", "localhost"), options.get("port", 6379)


def misdirection(client: Redis, info: dict[str, Any], error: Exception | None) -> str | None:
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
    said = str(error)
    if info.get("cluster_enabled") or isinstance(error, _CLUSTER_ERRORS) or "cluster mode" in said:
        return (
            f"{here} is a node of a Redis Cluster."
            f' Set REDIS_URL = "{scheme}+cluster://{login}{node}"{keep}.'
        )
    mode = info.get("redis_mode", info.get("server_mode"))
    if mode == "sentinel" or "unknown command 'SELECT'" in said:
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
