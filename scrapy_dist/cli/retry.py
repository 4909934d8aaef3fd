"""Queue failed requests again.

Examples:
  scrapy dist retry books
  scrapy dist retry books --reason download --match example.com
"""

from argparse import Namespace

from scrapy.settings import Settings

from scrapy_dist.cli.failed import add_filters, filters
from scrapy_dist.cli.target import command_for, open_store
from scrapy_dist.operations.failures import retry
from scrapy_dist.store.status import read_status

USAGE = "retry SPIDER [--reason REASON] [--match TEXT] [--id ID]"

add_arguments = add_filters


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider) as store:
        retried = retry(store, **filters(options))
        workers = read_status(store).workers
    print(f"Queued again: {retried.queued}.")
    if retried.left:
        print(f"Left in the list, as nothing stored can make them again: {retried.left}.")
    if retried.queued and not workers:
        print(f"No worker is running. `{command_for(store)}` fetches them.")
    return 0
