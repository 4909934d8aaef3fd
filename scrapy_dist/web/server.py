"""HTTP: the page's files, its JSON, and /metrics."""

import json
import socket
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from pathlib import PurePath
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from prometheus_client.exposition import choose_encoder

from scrapy_dist.errors import DistError
from scrapy_dist.web.dashboard import Dashboard
from scrapy_dist.web.guard import RESPONSE_HEADERS, Guard, Refusal
from scrapy_dist.web.metrics import Metrics

_MAX_BODY = 4096
_JSON = "application/json"
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class Answer(NamedTuple):
    body: bytes
    type: str
    status: HTTPStatus = HTTPStatus.OK


class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, dashboard: Dashboard, host: str, port: int, token: str | None) -> None:
        self.dashboard = dashboard
        self.files = {
            f"/{file.name}": Answer(file.read_bytes(), f"{type_}; charset=utf-8")
            for file in files(__package__).joinpath("static").iterdir()
            if (type_ := _TYPES.get(PurePath(file.name).suffix))
        }
        self.files["/"] = self.files.pop("/index.html")
        try:
            self.address_family, *_, address = socket.getaddrinfo(host, port)[0]
            self.guard = Guard(str(address[0]), token)
            super().__init__(address, _Handler)  # type: ignore[arg-type]
        except (OSError, UnicodeError) as error:
            raise DistError(
                f"Cannot listen on {host!r}, port {port}: {error}. See --host and --port."
            ) from None

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):  # The tab was closed.
            super().handle()

    def _respond(self) -> None:
        try:
            answer = self._route()
        except Refusal as refusal:
            answer = _json({"error": str(refusal)}, refusal.status)
        except DistError as error:
            answer = _json({"error": str(error)}, HTTPStatus.SERVICE_UNAVAILABLE)
        self.send_response(answer.status)
        self.send_header("Content-Type", answer.type)
        self.send_header("Content-Length", str(len(answer.body)))
        if answer.status == HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", "Bearer")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(answer.body)

    do_GET = do_HEAD = do_POST = _respond

    def _route(self) -> Answer:
        server, dashboard = self.server, self.server.dashboard
        path, _, query = self.path.partition("?")
        method = "POST" if self.command == "POST" else "GET"
        body = self._read_body()
        server.guard.check_host(self.headers)
        if method == "GET" and path in server.files:  # They say nothing of any crawl.
            return server.files[path]
        server.guard.check_access(self.headers)
        crawl = dict(parse_qsl(query)).get("crawl")
        match method, path.split("/")[1:]:
            case "GET", ["metrics"]:
                encode, type_ = choose_encoder(self.headers.get("Accept", ""))
                return Answer(encode(Metrics(dashboard)), type_)
            case "GET", ["api", "view"]:
                return _json(dashboard.view(crawl))
            case "POST", ["api", action]:
                return _json(dashboard.act(crawl, action, self._parse(body)))
        raise Refusal(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _read_body(self) -> bytes:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal():
            raise Refusal(HTTPStatus.BAD_REQUEST, "Content-Length must be a number.")
        if float(length) > _MAX_BODY:
            raise Refusal(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The body may have {_MAX_BODY} bytes."
            )
        return self.rfile.read(int(float(length)))

    def _parse(self, body: bytes) -> dict[str, Any]:
        # A browser lets another site send this type only with a consent that is never given.
        if self.headers.get_content_type() != _JSON:
            raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Content-Type must be {_JSON}.")
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(body), dict):
                return parsed
        raise Refusal(HTTPStatus.BAD_REQUEST, "The body must be a JSON object.")

    def end_headers(self) -> None:
        for name, value in RESPONSE_HEADERS.items():
            self.send_header(name, value)
        super().end_headers()

    def version_string(self) -> str:
        return "scrapy-dist"

    def log_message(self, format: str, *args: Any) -> None:
        """Each tab asks every second."""


def _json(value: Any, status: HTTPStatus = HTTPStatus.OK) -> Answer:
    return Answer(json.dumps(value, default=datetime.isoformat).encode(), _JSON, status)
