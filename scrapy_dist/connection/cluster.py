"""A client of Redis Cluster."""

import time
from typing import Any

from redis import exceptions
from redis.cluster import ClusterNode, RedisCluster

from scrapy_dist.connection.outage import STARTING
from scrapy_dist.connection.trouble import cluster_address, explanation
from scrapy_dist.errors import DistError
from scrapy_dist.store.misdirection import Node


class ClusterUnavailable(exceptions.ConnectionError, exceptions.RedisClusterException):
    """redis-py's errors for a cluster's outage are no RedisError. This one is."""


class _Cluster(RedisCluster):
    def execute_command(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute_command(*args, **options)  # type: ignore[no-untyped-call]
        except exceptions.RedisClusterException as error:
            if isinstance(error, exceptions.SlotNotCoveredError) or error.__cause__:
                raise ClusterUnavailable(*error.args) from error
            raise

    def command(self, **options: Any) -> Any:
        """The constructor asks the first primary for this table. Any node that is up will do."""
        if "target_nodes" in options:
            return super().command(**options)
        listed = sorted(self.get_nodes(), key=lambda node: node not in self.startup_nodes)  # type: ignore[no-untyped-call]
        for node in listed[:-1]:
            try:
                return super().command(target_nodes=node, **options)
            except (exceptions.ConnectionError, exceptions.TimeoutError):
                continue
        return super().command(target_nodes=listed[-1], **options)


def cluster_client(nodes: list[Node], base: type, options: dict[str, Any]) -> RedisCluster:
    """Unlike the other clients, this one connects at once, to learn the cluster's layout."""
    if options.pop("db", 0):
        raise DistError("A Redis Cluster has only database 0: remove the number, or REDIS_DB.")
    # The listed names may outlast the addresses that the nodes have today.
    options = {"dynamic_startup_nodes": False, "require_full_coverage": False} | options
    cls: type[RedisCluster] = type(base.__name__, (_Cluster, base), {})
    deadline = time.monotonic() + STARTING
    while True:
        listed = [ClusterNode(*node) for node in nodes]  # type: ignore[no-untyped-call]
        try:
            return cls(startup_nodes=listed, **options)
        except IndexError:  # redis-py looks for the first primary.
            cause: BaseException = exceptions.ClusterError("no node serves a slot yet")
        except (exceptions.RedisClusterException, exceptions.RedisError) as error:
            cause = _reason(error)
        refused = isinstance(cause, exceptions.AuthenticationError | exceptions.ResponseError)
        if refused or time.monotonic() > deadline:
            raise explanation(cluster_address(listed), cause) from None
        time.sleep(0.1)


def _reason(error: BaseException) -> BaseException:
    """What a node said. redis-py takes any refusal of CLUSTER SLOTS for a lack of cluster mode."""
    while isinstance(error, exceptions.RedisClusterException):
        if not (inner := error.__cause__ or error.__context__):
            break
        error = inner
    return error
