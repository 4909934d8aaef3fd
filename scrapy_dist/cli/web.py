"""Serve a live dashboard, and Prometheus metrics at /metrics. Example: scrapy dist web books"""

import os
import signal
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from scrapy.settings import Settings

from scrapy_dist.cli.target import load_crawler, open_store
from scrapy_dist.connection import explained, store_client
from scrapy_dist.errors import DistError
from scrapy_dist.operations.crawls import find_crawls
from scrapy_dist.store.crawl import Store
from scrapy_dist.web.dashboard import Dashboard
from scrapy_dist.web.guard import TOKEN_VARIABLE
from scrapy_dist.web.server import Server

USAGE = "web [SPIDER] [--host HOST] [--port PORT]"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider", nargs="?", help="default: every crawl on this Redis")
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on (default: %(default)s); any but loopback needs a token in"
        f" the environment variable {TOKEN_VARIABLE}",
    )
    parser.add_argument(
        "--port", type=int, default=9410, help="default: %(default)s; 0 takes a free one"
    )


def run(settings: Settings, options: Namespace) -> int:
    if not 0 <= options.port <= 65535:
        raise DistError(f"--port must be from 0 to 65535, not {options.port}.")
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    with (
        _open_dashboard(settings, options.spider) as dashboard,
        Server(dashboard, options.host, options.port, token) as server,
        suppress(KeyboardInterrupt),
    ):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(f"The dashboard is at {server.url} (metrics: /metrics). Ctrl-C stops it.", flush=True)
        server.serve_forever()
    return 0


@contextmanager
def _open_dashboard(settings: Settings, spider: str | None) -> Iterator[Dashboard]:
    if spider:
        with open_store(settings, spider) as store:
            yield Dashboard(lambda: [store])
        return
    settings = load_crawler(settings, "").settings
    with store_client(settings) as client:

        def find() -> list[Store]:
            with explained(client):
                return find_crawls(client, settings)

        yield Dashboard(find)
