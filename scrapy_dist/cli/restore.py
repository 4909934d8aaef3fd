"""Load a crawl from a file that `scrapy dist dump` has written: all of it, or nothing.

Examples:
  scrapy dist restore books books.dump -s REDIS_URL=redis://new.internal:6379
  scrapy dist restore books - --replace < books.dump
"""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial

from scrapy.settings import Settings

from scrapy_dist.cli.dump import summary
from scrapy_dist.cli.progress import progress_bar
from scrapy_dist.cli.target import command_for, open_store
from scrapy_dist.errors import DistError
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.restore import Restore
from scrapy_dist.store.server import inspect_server
from scrapy_dist.store.status import read_status

USAGE = "restore SPIDER FILE|- [--replace]"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("file", help="- for standard input")
    parser.add_argument(
        "--replace", action="store_true", help="overwrite the crawl, items and seeds that are there"
    )


def run(settings: Settings, options: Namespace) -> int:
    source = sys.stdin.fileno() if options.file == "-" else options.file
    with open_store(settings, options.spider, check_name=False) as store:
        inspect_server(store.client).check()
        try:
            with open(source, "rb") as file, progress_bar() as progress:
                restore = Restore(store, file, replace=options.replace)
                restore.run(partial(progress.advance, progress.add_task("", total=restore.total)))
        except OSError as error:
            raise DistError(f"Cannot read {options.file}: {error.strerror}.") from None
        status = read_status(Store(store.client, store.keys))  # It has the dump's partitions.
    print(f"Restored: {summary(status)}.")
    print("Its run has ended." if status.reason else f"`{command_for(store)}` resumes it.")
    return 0
