"""Delete a crawl: its queue, seen-set, cookies, failed list and stats. No worker may be running.

Items, and seeds that were never fetched, are kept unless you say otherwise.

Examples:
  scrapy dist reset books
  scrapy dist reset books --items --seeds --yes
"""

import sys
from argparse import ArgumentParser, Namespace

from scrapy.settings import Settings

from scrapy_dist.cli.output import printable
from scrapy_dist.cli.target import open_store
from scrapy_dist.connection import address
from scrapy_dist.errors import DistError
from scrapy_dist.store.contents import Contents
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.reset import WORKERS_ALIVE, reset, survey_unless_closed
from scrapy_dist.store.sizes import measure
from scrapy_dist.store.status import count_seeds

USAGE = "reset SPIDER [--items] [--seeds] [--yes]"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("--items", action="store_true", help="also delete the stored items")
    parser.add_argument("--seeds", action="store_true", help="also delete the unread seeds")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider) as store:
        question = _question(store, options)
        if not options.yes and not _is_confirmed(question):
            raise DistError("Nothing was deleted. To delete without being asked, pass --yes.")
        reset(store, items=options.items, seeds=options.seeds)
        print(
            f"The crawl is deleted. Items kept: {_items(store)}. Seeds kept: {count_seeds(store)}."
        )
        if Contents(store).shares_seen():
            print("The seen-set is kept, as another crawl uses it.")
    return 0


def _question(store: Store, options: Namespace) -> str:
    survey, keys = survey_unless_closed(store), store.keys
    if survey and survey.live:
        raise DistError(WORKERS_ALIVE)
    losses = [f"{survey.total(name)} {name}" for name in ("queued", "seen", "failed") if survey]
    losses += [f"{_items(store)} items"] * options.items
    losses += [f"{count_seeds(store)} unread seeds"] * options.seeds
    name = keys.spider + (f" (job {keys.job})" if keys.job else "")
    return f"Delete {name} on {address(store.client)}: {', '.join(losses) or 'what is left'}?"


def _is_confirmed(question: str) -> bool:
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _items(store: Store) -> int:
    return measure(store.client, store.keys.items.encode()).length
