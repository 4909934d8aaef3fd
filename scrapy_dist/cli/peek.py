"""Show the next requests in the queue, without taking them. Credentials are masked.

Examples:
  scrapy dist peek books
  scrapy dist peek books --host example.com -n 100 --json
"""

from argparse import ArgumentParser, Namespace

from scrapy.settings import Settings

from scrapy_dist.cli.options import count
from scrapy_dist.cli.output import add_json, duration, print_json, print_table
from scrapy_dist.cli.target import open_store
from scrapy_dist.operations.peeking import QueuedRequest, peek

USAGE = "peek SPIDER [--host HOST] [-n COUNT] [--json]"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("--host", help="only this host's")
    parser.add_argument("-n", "--count", type=count, default=20, help="how many (default: 20)")
    add_json(parser)


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider) as store:
        requests = peek(store, options.count, host=options.host)
    if options.json:
        print_json(requests)
    elif requests:
        print_table(map(_row, requests), "priority", "method", "url", "callback", "due in")
    else:
        print("No requests are queued" + (" for this host." if options.host else "."))
    return 0


def _row(request: QueuedRequest) -> tuple[object, ...]:
    due = "" if request.wait is None else duration(request.wait)
    return request.priority, request.method, request.url, request.callback or "", due
