"""Queue failed requests again. Example: scrapy dist retry books --match example.com"""

from argparse import Namespace

from scrapy.settings import Settings

from scrapy_dist.cli.failed import add_filters, matching
from scrapy_dist.cli.target import open_store
from scrapy_dist.store.failures import retry_failures
from scrapy_dist.store.status import read_status

USAGE = "retry SPIDER [--reason REASON] [--match TEXT] [--id ID]"

add_arguments = add_filters


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider) as store:
        failures = list(matching(store, options))
        moved = retry_failures(store, (each.id for each in failures if each.retryable))
        workers = read_status(store).workers
    print(f"Queued again: {moved}.")
    if moved < len(failures):
        print(f"Left in the list, as nothing stored can make them again: {len(failures) - moved}.")
    if moved and not workers:
        print(f"No worker is running. `scrapy crawl {options.spider}` fetches them.")
    return 0
