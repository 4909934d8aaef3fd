"""Show how a crawl stands. Example: scrapy dist status books --json"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from scrapy.settings import Settings

from scrapy_dist.cli.output import print_json, print_table
from scrapy_dist.cli.target import open_store
from scrapy_dist.store.status import read_status

USAGE = "status SPIDER [--json]"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider) as store:
        status = asdict(read_status(store))
    if options.json:
        print_json(status)
        return 0
    stats = status.pop("stats")
    if status["limited_by"]:
        status["limited_by"] += ' (for all workers together; see DIST_POLITENESS = "worker")'
    print_table((name, value) for name, value in status.items() if value is not None)
    if stats:
        print()
        print_table(stats.items())
    return 0
