"""Exchanges on the event loop itself, for a busy worker.

Each hand-over to the link's thread and back costs the loop the GIL several times, about a tenth of
a fast crawl's rate. This path only ever tries once: exchanges are safe to repeat, so after any
trouble the batch goes through the thread, which knows how to retry.
"""

import asyncio
from collections.abc import Callable
from typing import Any, cast

import hiredis
from redis import Connection, Redis, UnixDomainSocketConnection
from scrapy.utils.asyncio import is_asyncio_available

from scrapy_dist.store.crawl import Store
from scrapy_dist.store.transport import is_cluster


def can_use_express(store: Store) -> bool:
    if store.is_spread or store.transport.replicas or is_cluster(store.client):
        return False
    pool = store.client.connection_pool
    return (
        is_asyncio_available()
        and pool.connection_class in (Connection, UnixDomainSocketConnection)
        and not pool.connection_kwargs.get("credential_provider")
        and not pool.connection_kwargs.get("redis_connect_func")
    )


class Express(asyncio.Protocol):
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
