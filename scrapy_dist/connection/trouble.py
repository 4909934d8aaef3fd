"""Says where a client connects, and what to fix when it cannot."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis import Redis, exceptions
from redis.cluster import ClusterNode, RedisCluster

from scrapy_dist.errors import DistError


def address(client: Redis) -> str:
    """Where the client connects, without credentials. A failover does not change it."""
    if isinstance(client, RedisCluster):
        return cluster_address(client.startup_nodes)
    options = client.connection_pool.connection_kwargs
    if "path" in options:
        return f"unix://{options['path']}"
    return f"{options.get('host', 'localhost')}:{options.get('port', 6379)}/{options.get('db', 0)}"


def cluster_address(nodes: list[ClusterNode]) -> str:
    return f"{','.join(node.name for node in nodes)} (cluster)"


@contextmanager
def explained(client: Redis) -> Iterator[None]:
    """Turns what Redis raises into a message that says what to fix."""
    try:
        yield
    except (exceptions.RedisError, exceptions.RedisClusterException) as error:
        raise explanation(address(client), error) from None


def explanation(where: str, error: BaseException) -> DistError:
    if isinstance(error, exceptions.AuthenticationError):
        return DistError(
            f"Redis at {where} refused the user name or password."
            " Check them in REDIS_URL or REDIS_PARAMS."
        )
    if isinstance(error, exceptions.NoPermissionError):
        return DistError(f"The user of Redis at {where} lacks a right: {error}")
    return DistError(
        f"Cannot use Redis at {where}: {str(error).rstrip('.')}."
        " Check that it is running, and REDIS_URL."
    )
