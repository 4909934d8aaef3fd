"""Carry over the queue and the seen-set of a stopped scrapy-redis crawl. Its keys are only read."""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial

from scrapy import Spider
from scrapy.settings import Settings

from scrapy_dist.cli.output import printable
from scrapy_dist.cli.progress import progress_bar
from scrapy_dist.cli.target import load_crawler
from scrapy_dist.connection import explained, store_client
from scrapy_dist.errors import DistError
from scrapy_dist.migration.transfer import Transfer

USAGE = "migrate SPIDER [--again]"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument(
        "--again", action="store_true", help="even if it has been carried over and finished"
    )


def run(settings: Settings, options: Namespace) -> int:
    crawler = load_crawler(settings, options.spider)
    if crawler.spidercls is Spider:
        raise DistError(
            f"There is no spider {options.spider!r}. Run this in its project: the requests name"
            " its callbacks."
        )
    with store_client(crawler.settings) as client, explained(client), progress_bar() as progress:
        transfer = Transfer(crawler, client)
        task = progress.add_task("", total=transfer.source.queued + transfer.source.seen)
        outcome = transfer.run(partial(progress.advance, task), again=options.again)
    print(f"Requests carried over: {outcome.queued}. Seen fingerprints: {outcome.seen}.")
    if outcome.known:
        print(f"Requests that the crawl had already: {outcome.known}.")
    if outcome.repeats_start:
        print("As on a restart of scrapy-redis, start requests with dont_filter are fetched again.")
    for error in outcome.examples:
        print(f"{printable(error.url)[:200] or 'A request'}: {printable(error)}", file=sys.stderr)
    if outcome.bad:
        print(
            f"Not carried over: {outcome.bad}. They are named in the failed list. Fix the cause"
            " and run this again before the crawl: only what is missing is added.",
            file=sys.stderr,
        )
        return 1
    print(f"Go on with `scrapy crawl {options.spider}`.")
    return 0
