"""Crawl with several processes. Example: scrapy dist run books -n 4 -O books.csv"""

import signal
from argparse import ArgumentParser, Namespace

from scrapy.exceptions import UsageError
from scrapy.settings import Settings
from scrapy.utils.conf import arglist_to_dict, feed_process_params_from_cli

from scrapy_dist import pool

USAGE = "run SPIDER [-n N] [--pipelines parent|workers] [--elastic] [--keep-alive] [options]"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("spider")
    add("-n", "--workers", type=int, metavar="N", help="worker processes (default: one a core)")
    add(
        "--pipelines",
        choices=("parent", "workers"),
        default="parent",
        help="where item pipelines and feeds run (default: parent)",
    )
    add("--elastic", action="store_true", help="start with one worker, and grow to N as needed")
    add("--keep-alive", action="store_true", help="wait for more seeds instead of finishing")
    add("-a", dest="arguments", action="append", metavar="NAME=VALUE", help="a spider argument")
    add("-o", "--output", action="append", metavar="FILE", help="append the items to FILE")
    add("-O", "--overwrite-output", action="append", metavar="FILE", help="write the items to FILE")


def run(settings: Settings, options: Namespace) -> int:
    try:
        arguments = arglist_to_dict(options.arguments or [])
    except ValueError:
        raise UsageError("Invalid -a value, use -a NAME=VALUE", print_help=False) from None
    if options.output or options.overwrite_output:
        feeds = feed_process_params_from_cli(
            settings, options.output, overwrite_output=options.overwrite_output
        )
        settings.set("FEEDS", feeds, priority="cmdline")
    try:
        return pool.run(
            options.spider,
            options.workers,
            arguments=arguments,
            settings=settings,
            pipelines=options.pipelines,
            elastic=options.elastic,
            keep_alive=options.keep_alive,
        ).exit_code
    except KeyboardInterrupt:  # Before there was a worker.
        return 128 + signal.SIGINT
