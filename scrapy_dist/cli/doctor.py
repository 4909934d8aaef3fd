"""Check that this Redis is fit for crawling. The exit code is 1 if a check fails.

Examples:
  scrapy dist doctor
  scrapy dist doctor --json -s REDIS_URL=redis://queue.internal:6379
"""

from argparse import ArgumentParser, Namespace

from scrapy.settings import Settings

from scrapy_dist.cli.output import add_json, print_json, print_table
from scrapy_dist.cli.target import open_client
from scrapy_dist.config import read_config
from scrapy_dist.operations.doctor import examine

USAGE = "doctor [--json]"


def add_arguments(parser: ArgumentParser) -> None:
    add_json(parser)


def run(settings: Settings, options: Namespace) -> int:
    with open_client(settings) as client:
        checks = examine(client, read_config(settings, "dist-doctor").keys)
    if options.json:
        print_json(checks)
    else:
        print_table((check.name, check.result, check.detail) for check in checks)
    return int(any(check.result == "fail" for check in checks))
