"""Let URLs be fetched again. Example: scrapy dist forget books https://example.com/new"""

import sys
from argparse import ArgumentParser, Namespace

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.settings import Settings
from scrapy.utils.conf import arglist_to_dict
from scrapy.utils.misc import build_from_crawler, load_object

from scrapy_dist.cli.output import printable
from scrapy_dist.cli.target import load_crawler, open_store
from scrapy_dist.errors import DistError
from scrapy_dist.scheduler import build_filter
from scrapy_dist.store.seen import forget, has_seen_set
from scrapy_dist.worker.filtering import Filter
from scrapy_dist.worker.renamed import is_stock
from scrapy_dist.worker.seen_keys import SeenKeys

USAGE = "forget SPIDER URL... [-a NAME=VALUE]"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("urls", nargs="*", metavar="URL")
    parser.add_argument(
        "-a",
        dest="arguments",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a spider argument, if the project's fingerprinter or filter needs it",
    )


def run(settings: Settings, options: Namespace) -> int:
    requests = [_request(url) for url in options.urls]
    if not requests:
        raise DistError(f"Name at least one URL: scrapy dist {USAGE}")
    if not all("=" in each for each in options.arguments):
        raise DistError("Give a spider argument as -a NAME=VALUE.")
    crawler = load_crawler(settings, options.spider)
    with open_store(settings, options.spider) as store:
        try:
            filter_ = _filter(crawler, arglist_to_dict(options.arguments))
            filter_.stored_as = SeenKeys(store, crawler, filter_.dupefilter)
            urls = {filter_.key(request): request.url for request in requests}
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise DistError(
                f"The project's code cannot make the fingerprint: {type(error).__name__}: {error}."
                " If the spider needs arguments, give them with -a."
            ) from None
        if not has_seen_set(store):
            raise DistError(
                f"No seen-set of {options.spider!r} is stored. Check the spider's name, DIST_JOB"
                " and REDIS_URL."
            )
        found = forget(store, list(urls))
    for url, was_seen in zip(urls.values(), found, strict=True):
        if not was_seen:
            print(f"Not in the seen-set: {printable(url)}", file=sys.stderr)
    print(f"Forgotten: {sum(found)}.")
    return 0


def _request(url: str) -> Request:
    try:
        return Request(url)
    except ValueError as error:
        raise DistError(f"{printable(error)}. Nothing has been forgotten.") from None


def _filter(crawler: Crawler, arguments: dict[str, str]) -> Filter:
    """As the scheduler would have it."""
    fingerprinter = load_object(crawler.settings["REQUEST_FINGERPRINTER_CLASS"])
    dupefilter = load_object(crawler.settings["DUPEFILTER_CLASS"])
    # Only the project's own code can need the spider, whose constructor may do much.
    if not all(map(is_stock, (fingerprinter, dupefilter))):
        crawler.spider = crawler.spidercls.from_crawler(crawler, **arguments)
    crawler.request_fingerprinter = build_from_crawler(fingerprinter, crawler)
    filter_ = Filter(crawler, build_filter(crawler))
    if not filter_.shared:
        raise DistError(
            f"DUPEFILTER_CLASS is {dupefilter.__qualname__}, which does not use the seen-set."
        )
    return filter_
