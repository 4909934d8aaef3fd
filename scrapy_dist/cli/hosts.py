"""List a crawl's hosts: paused and limited ones first, then by the length of their queues.

Examples:
  scrapy dist hosts books
  scrapy dist hosts books --match example -n 200 --json
"""

from argparse import ArgumentParser, Namespace

from scrapy.settings import Settings

from scrapy_dist.cli.options import count
from scrapy_dist.cli.output import add_json, duration, print_json, print_table
from scrapy_dist.cli.target import open_store
from scrapy_dist.operations.hosts import Host, list_hosts

USAGE = "hosts SPIDER [-n COUNT] [--match TEXT] [--json]"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("-n", "--count", type=count, default=50, help="how many (default: 50)")
    parser.add_argument("--match", metavar="TEXT", default="", help="only if the name has TEXT")
    add_json(parser)


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider) as store:
        found = list_hosts(store, options.count, match=options.match, thorough=True)
    if options.json:
        print_json(found.hosts)
        return 0
    if found.hosts:
        header = ("host", "state", "queued", "active", "concurrency", "delay", "next in", "limits")
        print_table(map(_row, found.hosts), *header)
    if len(found.hosts) < found.total or not found.hosts:
        print(f"Shown: {len(found.hosts)} of {found.total} hosts.")
    return 0


def _row(host: Host) -> tuple[object, ...]:
    return (
        *(host.name, host.state, host.queued, host.active, host.concurrency, f"{host.delay:g} s"),
        duration(host.wait) if host.wait else "",
        "set by hand" if host.limited else "",
    )
