"""A TCP relay in front of our own Redis, which adds distance and breaks connections."""

import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue


class Relay:
    def __init__(self, port, round_trip=0.0):
        self._target = ("127.0.0.1", port)
        self._one_way = round_trip / 2
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._to_swallow = 0
        self.swallowed = 0
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        _spawn(self._accept)

    def swallow_replies(self, count=1):
        """Lets the next scripts run, and hangs up in place of their replies."""
        self._to_swallow += count

    def cut(self):
        sockets, self._sockets = self._sockets, []
        _hang_up(*sockets)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(self._target)
                except OSError:
                    client.close()
                    continue
                self._sockets += [client, server]
                ran_script = threading.Event()
                _spawn(self._read, client, server, ran_script, True)
                _spawn(self._read, server, client, ran_script, False)

    def _read(self, source, sink, ran_script, upstream):
        chunks = SimpleQueue()
        _spawn(self._write, chunks, source, sink)
        with suppress(OSError):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if upstream and b"EVAL" in data[:20]:
                    ran_script.set()
                elif not upstream and ran_script.is_set():
                    ran_script.clear()
                    if self._to_swallow > 0:
                        self._to_swallow -= 1
                        self.swallowed += 1
                        break
                chunks.put((time.monotonic() + self._one_way, data))
        chunks.put(None)

    def _write(self, chunks, source, sink):
        with suppress(OSError):
            for due, data in iter(chunks.get, None):
                if (wait := due - time.monotonic()) > 0:
                    time.sleep(wait)
                sink.sendall(data)
        _hang_up(source, sink)


def _spawn(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
