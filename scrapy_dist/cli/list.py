"""List the crawls on this Redis, under DIST_PREFIX.

Examples:
  scrapy dist list
  scrapy dist list --json -s REDIS_URL=redis://queue.internal:6379
"""

from argparse import Namespace

from scrapy.settings import Settings

from scrapy_dist.cli.output import add_json, print_json, print_table
from scrapy_dist.cli.target import open_client
from scrapy_dist.connection import address
from scrapy_dist.operations.crawls import list_crawls

USAGE = "list [--json]"

add_arguments = add_json


def run(settings: Settings, options: Namespace) -> int:
    with open_client(settings) as client:
        crawls = list_crawls(client, settings)
    if options.json:
        print_json(crawls)
    elif crawls:
        columns = ["spider", "job", "queue", "state", "workers", "queued", "in_flight", "failed"]
        if not any(crawl.queue for crawl in crawls):
            columns.remove("queue")
        cells = ([vars(crawl)[name] for name in columns] for crawl in crawls)
        print_table((["-" if cell is None else cell for cell in row] for row in cells), *columns)
    else:
        print(f"No crawls on Redis at {address(client)}.")
    return 0
