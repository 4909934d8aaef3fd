"""A client that follows the primary which Redis Sentinel names.

redis-py's own asks only when it connects. A primary that has been replaced but still runs would go
on taking writes, all of them lost, until the sentinels demote it about ten seconds later.
"""

import socket
import threading
import time
from contextlib import suppress
from typing import Any, cast
from weakref import WeakKeyDictionary

from redis import Connection, ConnectionPool, Redis, SSLConnection, exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from scrapy_dist.store.misdirection import Node, node_name

_WATCH_INTERVAL = 0.5
_TIMEOUT = 1.5  # One frozen sentinel must not hold up a failover for long.
_REPLICA = (b"replica", "replica")


class SentinelRefusal(exceptions.AuthenticationError):
    """It was the sentinels that refused a password, not the primary."""


class Sentinels:
    def __init__(self, nodes: list[Node], service: str, options: dict[str, Any]) -> None:
        self.service = service
        self.names = ",".join(map(node_name, nodes))
        self._clients = [(node_name(node), Redis(*node, **options)) for node in nodes]
        self._primary: Node | None = None
        self._sockets: WeakKeyDictionary[socket.socket, Node] = WeakKeyDictionary()
        self._watcher: threading.Thread | None = None
        self._lock = threading.Lock()

    @property
    def have_answered(self) -> bool:
        return self._primary is not None

    def primary(self) -> Node:
        """While no sentinel answers, the last that was named."""
        try:
            self._primary = self._ask()
        except exceptions.ConnectionError:
            if not self._primary:
                raise
        return self._primary

    def watch(self, sock: socket.socket, node: Node) -> None:
        """The socket is cut once its node is not the primary, even in a blocking command."""
        with self._lock:
            self._sockets[sock] = node
            if not (self._watcher and self._watcher.is_alive()):
                name = "scrapy-dist sentinel"
                self._watcher = threading.Thread(target=self._run, name=name, daemon=True)
                self._watcher.start()

    def _run(self) -> None:
        while self._cut_stale():
            time.sleep(_WATCH_INTERVAL)

    def _cut_stale(self) -> bool:
        """False once no socket is open."""
        with self._lock:
            watched = [(sock, node) for sock, node in self._sockets.items() if sock.fileno() >= 0]
            if not watched:
                self._watcher = None
                return False
        primary = self.primary()
        for sock, node in watched:
            if node != primary:
                with suppress(OSError):
                    # Only the thread that uses a socket may close it, or end its TLS.
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)
        return True

    def _ask(self) -> Node:
        clients, failures, refused = self._clients, [], False
        for at, (name, client) in enumerate(clients):
            try:
                if found := client.sentinel_get_master_addr_by_name(self.service):
                    # Staying with one keeps out the older view of another.
                    self._clients = clients[at:] + clients[:at]
                    return cast("Node", found)
                known = ", ".join(map(repr, client.sentinel_masters())) or "none"
                failures.append(f"{name} has no service {self.service!r} (it has {known})")
            except exceptions.RedisError as error:
                refused |= isinstance(error, exceptions.AuthenticationError)
                no_sentinel = str(error).startswith("unknown command")
                cause = "it is no sentinel" if no_sentinel else str(error).rstrip(".")
                failures.append(f"{name}: {cause}")
        kind = SentinelRefusal if refused else exceptions.ConnectionError
        raise kind(f"no sentinel names a primary: {'; '.join(failures)}")


class _ToPrimary(Connection):
    def __init__(self, sentinels: Sentinels, **options: Any) -> None:
        self._sentinels = sentinels
        super().__init__(**options)  # type: ignore[no-untyped-call]

    def _connect(self) -> socket.socket:
        self.host, self.port = node = self._sentinels.primary()
        sock: socket.socket = super()._connect()  # type: ignore[no-untyped-call]
        self._sentinels.watch(sock, node)
        return sock

    def on_connect_check_health(self, check_health: bool = True) -> None:
        super().on_connect_check_health(check_health)
        hello: Any = self.handshake_metadata
        if isinstance(hello, dict) and hello.get(b"role", hello.get("role")) in _REPLICA:
            raise exceptions.ConnectionError("the primary that was named is a replica by now")


class _ToPrimaryByTls(_ToPrimary, SSLConnection):
    pass


def sentinel_pool(nodes: list[Node], service: str, options: dict[str, Any]) -> ConnectionPool:
    tls = options.pop("ssl", False)
    own = {name: value for name, value in options.items() if name.startswith("ssl_")} | {
        "ssl": options.pop("sentinel_ssl", tls),
        "username": options.pop("sentinel_username", None),
        "password": options.pop("sentinel_password", None),
        "socket_timeout": _TIMEOUT,
        "socket_connect_timeout": _TIMEOUT,
        "retry": Retry(NoBackoff(), 0),
        "decode_responses": True,
    }
    if not tls:
        options = {name: value for name, value in options.items() if not name.startswith("ssl_")}
    return ConnectionPool(
        _ToPrimaryByTls if tls else _ToPrimary, sentinels=Sentinels(nodes, service, own), **options
    )
