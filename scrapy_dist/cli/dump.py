"""Save a stopped crawl to a file, with its items, seeds and stats.

The file has the crawl's cookies and headers unmasked, so only its owner may read it.

Examples:
  scrapy dist stop books && scrapy dist dump books books.dump
  scrapy dist dump books - | ssh backup 'cat > books.dump'
"""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from scrapy.settings import Settings

from scrapy_dist.cli.files import output_file
from scrapy_dist.cli.progress import progress_bar
from scrapy_dist.cli.target import open_store
from scrapy_dist.errors import DistError
from scrapy_dist.store.dump import Dump
from scrapy_dist.store.status import Status

USAGE = "dump SPIDER FILE|- [--overwrite]"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("file", help="- for standard output")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")


def run(settings: Settings, options: Namespace) -> int:
    if options.file == "-" and sys.stdout.isatty():
        raise DistError("A dump is not text. Name a file, or redirect the output.")
    if options.file != "-" and Path(options.file).is_file() and not options.overwrite:
        raise DistError(f"{options.file} exists. Pass --overwrite to replace it.")
    with open_store(settings, options.spider) as store:
        dump = Dump(store)
        with output_file(options.file, mode=0o600) as file, progress_bar() as progress:
            dump.write(file, partial(progress.advance, progress.add_task("", total=dump.total)))
    print(f"Dumped: {summary(dump.status)}.", file=sys.stderr)
    return 0


def summary(status: Status) -> str:
    waiting = status.queued + status.in_flight
    return f"{waiting} to fetch, {status.seen} seen, {status.failed} failed, {status.seeds} seeds"
