"""A web server on loopback. Its log is the judge of what was crawled."""

import asyncio
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from tests.support.redis_server import free_port


@dataclass(slots=True)
class Hit:
    method: str
    host: str
    target: str  # Path and query.
    headers: list
    body: bytes
    start: float
    end: float | None = None
    status: int = 0

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2]))

    @property
    def worker(self):
        return self.header("user-agent")

    def header(self, name):
        return next((value for key, value in self.headers if key == name), "")


@dataclass(slots=True)
class Page:
    body: str | bytes = ""
    status: int = 200
    headers: list = field(default_factory=list)
    delay: float = 0
    until: threading.Event | None = None
    type: str = "text/html"


def links(*targets, **options):
    anchors = "".join(f'<a href="{target}">link</a>' for target in targets)
    return Page(f"<html><body>{anchors}</body></html>", **options)


def tree(pages, fan=4, delay=0, href="/{}".format):
    """/0 to /<pages - 1>, each linking to its children and back to /1."""

    def route(hit):
        if not hit.path[1:].isdigit():
            return Page(status=404)
        first = int(hit.path[1:]) * fan + 1
        return links(*map(href, range(first, min(first + fan, pages))), href(1), delay=delay)

    return route


def files(root):
    def route(hit):
        path = Path(root, unquote(hit.path).lstrip("/") or "index.html")
        if ".." in path.parts or not path.is_file():
            return Page(status=404)
        return Page(path.read_bytes(), type="text/html" if path.suffix == ".html" else "text/plain")

    return route


class Site:
    """Answers on 127.0.0.1 to 127.0.0.<hosts> with `route(hit)`, a Page or None to hang up."""

    def __init__(self, route=None, hosts=1):
        self.route = route
        self.log = []
        self.open = threading.Event()  # While clear, requests are logged and kept waiting.
        self.open.set()
        self.port = free_port()
        self.url = self.host_url(1)
        self._loop = asyncio.new_event_loop()
        addresses = [f"127.0.0.{n}" for n in range(1, hosts + 1)]
        self._server = self._loop.run_until_complete(
            self._loop.create_server(lambda: _Connection(self), addresses, self.port, backlog=1024)
        )
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def host_url(self, number):
        return f"http://127.0.0.{number}:{self.port}"

    def counts(self):
        return Counter(hit.target for hit in self.log)

    def take_log(self):
        log, self.log = self.log, []
        return log

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._server.close()
        self._loop.close()


class _Connection(asyncio.Protocol):
    def __init__(self, site):
        self.site = site
        self.buffer = b""

    def connection_made(self, transport):
        self.transport = transport
        self.host = transport.get_extra_info("sockname")[0]

    def data_received(self, data):
        self.buffer += data
        head, complete, rest = self.buffer.partition(b"\r\n\r\n")
        if not complete:
            return
        first, *lines = head.decode("latin-1").split("\r\n")
        headers = [(k.lower(), v.strip()) for k, _, v in (line.partition(":") for line in lines)]
        size = int(dict(headers).get("content-length", 0))
        if len(rest) < size:
            return
        self.buffer = rest[size:]
        method, target, _ = first.split(" ")
        hit = Hit(method, self.host, target, headers, rest[:size], time.monotonic())
        self.site.log.append(hit)
        self.respond(hit, self.site.route(hit))

    def respond(self, hit, page):
        if page is None:
            hit.end = time.monotonic()
            self.transport.abort()
            return
        wait = hit.start + page.delay - time.monotonic()
        if wait > 0 or not self.site.open.is_set() or (page.until and not page.until.is_set()):
            asyncio.get_running_loop().call_later(
                wait if wait > 0 else 0.01, self.respond, hit, page
            )
            return
        body = page.body.encode() if isinstance(page.body, str) else page.body
        headers = [("Content-Type", page.type), ("Content-Length", len(body)), *page.headers]
        head = f"HTTP/1.1 {page.status} X\r\n" + "".join(f"{k}: {v}\r\n" for k, v in headers)
        hit.end, hit.status = time.monotonic(), page.status
        self.transport.write(head.encode() + b"\r\n" + (b"" if hit.method == "HEAD" else body))
