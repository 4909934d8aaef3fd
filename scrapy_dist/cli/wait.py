"""Wait until a crawl is over and its workers have left.

Exit codes:
  0    it is complete (or idle, with --idle)
  3    it finished, but is damaged: requests failed or were lost
  4    it was closed early, as by CloseSpider or a CLOSESPIDER_ setting
  5    it is unfinished and has no worker: stopped, interrupted or reset
  124  --timeout has passed

Examples:
  scrapy dist wait books && scrapy dist export books -O books.csv
  scrapy dist wait books --idle --timeout 3600
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from scrapy.settings import Settings

from scrapy_dist.cli.options import seconds
from scrapy_dist.cli.output import add_json, print_json, printable
from scrapy_dist.cli.target import open_store
from scrapy_dist.operations.secrets import mask_within
from scrapy_dist.operations.status import read_report
from scrapy_dist.operations.waiting import wait_for_end

USAGE = "wait SPIDER [--timeout SECONDS] [--idle] [--next] [--json]"

EXIT_CODES = {"complete": 0, "idle": 0, "damaged": 3, "closed": 4, "unfinished": 5, "timeout": 124}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("spider")
    add("--timeout", type=seconds, metavar="SECONDS", help="give up after this long")
    add("--idle", action="store_true", help="also return when it only waits for more seeds")
    add("--next", action="store_true", help="if no worker is running, first wait for one")
    add_json(parser)


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider, check_name=not options.next) as store:
        outcome = wait_for_end(store, options.timeout, idle=options.idle, upcoming=options.next)
        report = read_report(store)
    if options.json:
        print_json(mask_within({"outcome": outcome, **asdict(report)}))
    else:
        state = report.state + (f" ({report.reason})" if report.state == "closed" else "")
        print(printable(" ".join([f"{outcome}: its state is {state}.", *report.damage])))
    return EXIT_CODES[outcome]
