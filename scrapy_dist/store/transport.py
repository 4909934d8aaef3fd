"""Sends many commands in one round trip to each server, and waits for replicas if asked to."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from redis import Redis, RedisCluster, exceptions
from redis.crc import key_slot

from scrapy_dist.store.replicas import Replicas

_MOVE_PATIENCE = 4  # A slot that is being moved runs no script.
_MOVE_POLL = 0.02
_WAIT_MILLISECONDS = 1000


class Call(NamedTuple):
    key: bytes  # Any of its keys: this one chooses the server.
    command: tuple[Any, ...]
    source: str = ""  # The script, for a server that does not have it yet.
    writes: bool = False


def is_cluster(client: object) -> bool:
    return isinstance(client, RedisCluster)


class Transport:
    def __init__(self, client: Redis, replicas: int = 0) -> None:
        self._client = client
        self._cluster = client if isinstance(client, RedisCluster) else None
        self.replicas = replicas
        self._replicas = Replicas(replicas)

    def primaries(self) -> int:
        return len(self._cluster.get_primaries()) if self._cluster else 1

    def server_of(self, key: bytes) -> Redis:
        if self._cluster is None:
            return self._client
        node = self._cluster.nodes_manager.get_node_from_slot(key_slot(key))
        return self._cluster.get_redis_connection(node)

    def run(self, calls: Sequence[Call]) -> list[Any]:
        """Each call's result. After an error, any of them may have been applied."""
        try:
            return self._run(dict(enumerate(calls)))
        except (exceptions.RedisError, exceptions.RedisClusterException) as error:
            if self._cluster and _may_be_failover(error):
                with suppress(exceptions.RedisError, exceptions.RedisClusterException):
                    self._cluster.nodes_manager.initialize()
            if isinstance(error, exceptions.RedisError):
                raise
            raise exceptions.ConnectionError(str(error)) from error

    def _run(self, pending: dict[int, Call]) -> list[Any]:
        results: list[Any] = [None] * len(pending)
        deadline = time.monotonic() + _MOVE_PATIENCE
        while pending:
            moving = False
            for number, result in self._round_trip(pending).items():
                call = pending[number]
                if not isinstance(result, exceptions.ResponseError):
                    results[number] = result
                    del pending[number]
                elif isinstance(result, exceptions.NoScriptError):
                    pending[number] = call._replace(
                        command=("EVAL", call.source, *call.command[2:])
                    )
                elif self._cluster is None or time.monotonic() > deadline:
                    raise result
                elif isinstance(result, exceptions.MovedError):
                    self._cluster.nodes_manager.move_slot(result)
                elif isinstance(result, exceptions.AskError | exceptions.TryAgainError):
                    moving = True
                else:
                    raise result
            if moving:
                time.sleep(_MOVE_POLL)
        return results

    def _round_trip(self, calls: dict[int, Call]) -> dict[int, Any]:
        """Writes to all servers before it reads from any, so that they work at the same time."""
        by_server: dict[Redis, list[int]] = defaultdict(list)
        for number, call in calls.items():
            by_server[self.server_of(call.key)].append(number)
        results: dict[int, Any] = {}
        sent = []
        with ExitStack() as cleanup:
            try:
                for server, numbers in by_server.items():
                    commands = [calls[number].command for number in numbers]
                    writes = any(calls[number].writes for number in numbers)
                    if awaited := self._replicas.awaited(server) if writes else 0:
                        commands.append(("WAIT", awaited, _WAIT_MILLISECONDS))
                    connection: Any = server.connection_pool.get_connection()
                    cleanup.callback(server.connection_pool.release, connection)
                    sent.append((server, connection, awaited))
                    connection.send_packed_command(connection.pack_commands(commands))
                for server, connection, awaited in sent:
                    results |= {number: _read(connection) for number in by_server[server]}
                    if awaited and connection.read_response() < awaited:
                        raise exceptions.TimeoutError("its replicas have not confirmed a write")
            except BaseException:
                for _, connection, _ in sent:  # Their replies must not reach the next caller.
                    connection.disconnect()
                raise
        return results


def _read(connection: Any) -> Any:
    try:
        return connection.read_response()
    except exceptions.ResponseError as error:
        return error


def _may_be_failover(error: Exception) -> bool:
    return not isinstance(error, exceptions.ResponseError) or isinstance(
        error, exceptions.ClusterDownError | exceptions.ReadOnlyError | exceptions.AskError
    )
