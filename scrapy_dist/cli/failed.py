"""List the requests that failed.

Examples:
  scrapy dist failed books
  scrapy dist failed books --reason download --match example.com --json
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from scrapy.settings import Settings

from scrapy_dist.cli.output import add_json, print_json, print_table
from scrapy_dist.cli.target import open_store
from scrapy_dist.operations.failures import list_failures
from scrapy_dist.store.failures import REASONS
from scrapy_dist.store.status import read_status

USAGE = "failed SPIDER [--reason REASON] [--match TEXT] [--id ID] [--json]"


def add_filters(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("--reason", choices=REASONS, help="only failures of this kind")
    parser.add_argument("--match", metavar="TEXT", help="only if the URL or the error has TEXT")
    parser.add_argument("--id", type=int, action="append", help="only this one (may be repeated)")


def filters(options: Namespace) -> dict[str, Any]:
    return {"reason": options.reason, "match": options.match or "", "ids": options.id or ()}


def add_arguments(parser: ArgumentParser) -> None:
    add_filters(parser)
    add_json(parser)


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider) as store:
        dropped = read_status(store).failed_dropped
        failures = list(list_failures(store, **filters(options)))
    if options.json:
        print_json(failures)
        return 0
    if failures:
        rows = ((each.id, each.time, each.reason, each.url, each.error) for each in failures)
        print_table(rows, "id", "time", "reason", "url", "error")
    else:
        print("No failed requests.")
    if dropped:
        print(f"{dropped} more failed while the list was full, and were only counted.")
    return 0
