"""Exchanges on the event loop itself, for a busy worker.

Each hand-over to the link's thread and back costs the loop the GIL several times, about a tenth of
a fast crawl's rate. This path only ever tries once: exchanges are safe to repeat, so after any
trouble the batch goes through the thread, which knows how to retry.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Any, cast

import hiredis
from redis import Connection, Redis, UnixDomainSocketConnection
from scrapy.utils.asyncio import is_asyncio_available

from scrapy_dist.store.crawl import Store
from scrapy_dist.store.messages import Batch, Reply, read_reply
from scrapy_dist.store.transport import is_cluster

_TIMING_INTERVAL = 0.25
_TIMEOUT = 2


class Express:
    def __init__(
        self, store: Store, on_reply: Callable[[Reply], None], to_thread: Callable[[Batch], None]
    ) -> None:
        self._store = store
        self._on_reply = on_reply
        self._to_thread = to_thread
        self._connection: _Connection | None = None
        self._under_way: tuple[Batch, float] | None = None
        self._may_connect = False
        self._thread_used = 0.0

    def takes(self, batch: Batch) -> bool:
        """Sends the batch, unless the thread is to."""
        now, connection = time.monotonic(), self._connection
        # Only the thread can time a round trip well, so it carries a batch every so often.
        if batch.leave or now - self._thread_used > _TIMING_INTERVAL:
            self._thread_used, self._may_connect = now, _is_possible(self._store)
        elif connection and connection.ready:
            self._under_way = (batch, now)
            connection.send(*self._store.prepare("exchange", vars(batch)).command)
            return True
        elif self._may_connect and (not connection or connection.closed):
            self._connection = _Connection(self._store.client, self._take_result)
            self._may_connect = False
        return False

    def tick(self, now: float) -> None:
        if self._under_way and now - self._under_way[1] > _TIMEOUT:
            self.give_up()

    def give_up(self) -> None:
        if self._connection:
            self._connection.close()
        self._may_connect = False
        self._take_result(None)

    def _take_result(self, result: list[bytes] | None) -> None:
        if not self._under_way:
            return
        (batch, _), self._under_way = self._under_way, None
        reply = read_reply(result) if result else None
        self._on_reply(reply) if reply and not reply.blocked else self._to_thread(batch)


def _is_possible(store: Store) -> bool:
    if store.is_spread or store.transport.replicas or is_cluster(store.client):
        return False
    pool = store.client.connection_pool
    return (
        is_asyncio_available()
        and pool.connection_class in (Connection, UnixDomainSocketConnection)
        and not pool.connection_kwargs.get("credential_provider")
        and not pool.connection_kwargs.get("redis_connect_func")
    )


class _Connection(asyncio.Protocol):
    """One connection. `on_result` gets each command's result, or None after a failure."""

    def __init__(self, client: Redis, on_result: Callable[[Any], None]) -> None:
        self._options = client.connection_pool.connection_kwargs
        self._on_result = on_result
        self._reader = hiredis.Reader()
        self._transport: asyncio.Transport | None = None
        self._greetings = 0  # Replies to AUTH and SELECT that are still to come.
        self.closed = False
        self._connecting = asyncio.ensure_future(self._connect())

    @property
    def ready(self) -> bool:
        return self._transport is not None and not self._greetings and not self.closed

    def send(self, *command: Any) -> None:
        assert self._transport
        self._transport.write(hiredis.pack_command(command))

    def close(self) -> None:
        self.closed = True
        self._connecting.cancel()
        if self._transport:
            self._transport.abort()

    async def _connect(self) -> None:
        loop, options = asyncio.get_running_loop(), self._options
        try:
            if "path" in options:
                await loop.create_unix_connection(lambda: self, options["path"])
            else:
                address = (options.get("host", "localhost"), options.get("port", 6379))
                await loop.create_connection(lambda: self, *address)
        except OSError:
            self.closed = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport, options = cast("asyncio.Transport", transport), self._options
        if options.get("password") or options.get("username"):
            self.send("AUTH", options.get("username") or "default", options.get("password") or "")
            self._greetings += 1
        if options.get("db"):
            self.send("SELECT", options["db"])
            self._greetings += 1

    def data_received(self, data: bytes) -> None:
        self._reader.feed(data)
        while not self.closed and (result := self._reader.gets()) is not False:
            if isinstance(result, Exception):
                self.connection_lost(None)
            elif self._greetings:
                self._greetings -= 1
            else:
                self._on_result(result)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.closed:
            self.close()
            self._on_result(None)
