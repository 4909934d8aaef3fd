"""Change a host's delay and concurrency for the rest of the run. Without options, show them.

Examples:
  scrapy dist limit books example.com --delay 2
  scrapy dist limit books example.com --concurrency 16 --delay 0
  scrapy dist limit books example.com --clear
"""

from argparse import ArgumentParser, Namespace

from scrapy.settings import Settings

from scrapy_dist.cli.output import add_json, print_json, printable
from scrapy_dist.cli.pause import queue_of
from scrapy_dist.cli.target import open_store
from scrapy_dist.errors import DistError
from scrapy_dist.operations.hosts import Host, read_host
from scrapy_dist.operations.steering import clear_limit, set_limit, slot_name

USAGE = "limit SPIDER HOST [--delay SECONDS] [--concurrency N] [--clear] [--json]"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("host", help="a host, a URL on it, or a download slot")
    parser.add_argument("--delay", type=float, metavar="SECONDS", help="between its downloads")
    parser.add_argument("--concurrency", type=int, metavar="N", help="its downloads at once")
    parser.add_argument("--clear", action="store_true", help="go back to the settings")
    add_json(parser)


def run(settings: Settings, options: Namespace) -> int:
    sets = options.delay is not None or options.concurrency is not None
    if sets and options.clear:
        raise DistError("Give either --clear, or --delay and --concurrency.")
    with open_store(settings, options.spider) as store:
        before = host = read_host(store, slot_name(store, options.host))
        if not before or not host:
            raise DistError("This crawl has not started. Set DOWNLOAD_SLOTS to limit its hosts.")
        if options.clear:
            host = clear_limit(store, options.host)
        elif sets:
            host = set_limit(
                store, options.host, concurrency=options.concurrency, delay=options.delay
            )
    if options.json:
        print_json(host)
    else:
        was = f" (was {_limits(before)})" if _limits(before) != _limits(host) else ""
        print(f"{printable(host.name)}: {_limits(host)}{was}. {queue_of(host)}")
    return 0


def _limits(host: Host) -> str:
    return f"concurrency {host.concurrency}, delay {host.delay:g} s"
