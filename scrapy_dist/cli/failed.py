"""List the requests that failed. Example: scrapy dist failed books --reason download"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from scrapy.settings import Settings

from scrapy_dist.cli.output import masked, print_json, print_table
from scrapy_dist.cli.target import open_store
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.failures import REASONS, Failure, read_failures
from scrapy_dist.store.status import read_status
from scrapy_dist.worker.codec.requests import stored_url

USAGE = "failed SPIDER [--reason REASON] [--match TEXT] [--json]"


def add_filters(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("--reason", choices=REASONS, help="only failures of this kind")
    parser.add_argument("--match", metavar="TEXT", help="only if the URL or the error has TEXT")
    parser.add_argument("--id", type=int, action="append", help="only this one (may be repeated)")


def matching(store: Store, options: Namespace) -> Iterator[Failure]:
    for failure in read_failures(store):
        if not failure.url and failure.payload:
            failure.url = stored_url(failure.payload)
        if (
            options.reason in (None, failure.reason)
            and (not options.id or failure.id in options.id)
            and any((options.match or "") in text for text in (failure.url, failure.error))
        ):
            yield failure


def add_arguments(parser: ArgumentParser) -> None:
    add_filters(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON array")


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider) as store:
        dropped = read_status(store).failed_dropped
        rows = [
            (each.id, each.time, each.reason, masked(each.url), masked(each.error))
            for each in matching(store, options)
        ]
    columns = ("id", "time", "reason", "url", "error")
    if options.json:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
        return 0
    print_table(rows, *columns) if rows else print("No failed requests.")
    if dropped:
        print(f"{dropped} more failed while the list was full, and were only counted.")
    return 0
