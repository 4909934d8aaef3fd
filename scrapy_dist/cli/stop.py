"""Make every worker finish its downloads and leave. The next worker to start resumes the crawl.

Examples:
  scrapy dist stop books
  scrapy dist stop books --no-wait
"""

import sys
from argparse import ArgumentParser, Namespace

from scrapy.settings import Settings

from scrapy_dist.cli.options import seconds
from scrapy_dist.cli.target import command_for, open_store
from scrapy_dist.cli.wait import EXIT_CODES
from scrapy_dist.operations.steering import stop
from scrapy_dist.operations.waiting import wait_for_drain

USAGE = "stop SPIDER [--no-wait] [--timeout SECONDS]"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("--no-wait", action="store_true", help="return while workers still close")
    parser.add_argument(
        "--timeout", type=seconds, metavar="SECONDS", help="stop waiting after this"
    )


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider) as store:
        if not stop(store):
            print("There is nothing to stop: no worker is crawling.")
            return 0
        print("The workers have been told to stop.", flush=True)
        if options.no_wait:
            return 0
        if not wait_for_drain(store, options.timeout):
            print("Some are still closing. `scrapy dist status` shows them.", file=sys.stderr)
            return EXIT_CODES["timeout"]
    print(f"They have left. `{command_for(store)}` resumes the crawl.")
    return 0
