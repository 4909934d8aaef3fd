"""Write the items that RedisPipeline has stored, in any of Scrapy's feed formats.

The format is the file's extension, or comes after a colon. FEED_EXPORT_FIELDS,
FEED_EXPORT_ENCODING, FEED_EXPORT_INDENT and FEED_EXPORTERS apply.

Examples:
  scrapy dist export books -O books.csv
  scrapy dist export books -o books.jl --remove
  scrapy dist export books | jq .title
"""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from scrapy.settings import Settings
from scrapy.utils.conf import feed_process_params_from_cli
from w3lib.url import file_uri_to_path

from scrapy_dist.cli.files import is_file, output_file
from scrapy_dist.cli.output import printable
from scrapy_dist.cli.progress import progress_bar
from scrapy_dist.cli.target import load_crawler, open_store
from scrapy_dist.errors import DistError
from scrapy_dist.operations.exporting import Export

USAGE = "export SPIDER [-o FILE | -O FILE] [--remove] [--key KEY]"

_LINES = ("jsonlines", "jsonl", "jl")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    add = parser.add_mutually_exclusive_group().add_argument
    add("-o", "--output", metavar="FILE", help="a new file, or JSON Lines to append to")
    add("-O", "--overwrite-output", metavar="FILE", help="a file to replace")
    parser.add_argument(
        "--remove", action="store_true", help="take the items off the list once they are on disk"
    )
    parser.add_argument("--key", help="the Redis list to read, in place of the spider's")


def run(settings: Settings, options: Namespace) -> int:
    own = load_crawler(settings, options.spider).settings
    path, format_ = _target(own, options.output or options.overwrite_output or "-")
    occupied = path != "-" and Path(path).is_file() and Path(path).stat().st_size > 0
    append = occupied and not options.overwrite_output
    if append and format_ not in _LINES:
        raise DistError(f"{path} exists, and only JSON Lines can be appended to. -O replaces it.")
    if options.remove and not is_file(path):
        raise DistError("--remove needs a file: there is no telling whether a pipe kept the items.")
    if path == "-" and sys.stdout.isatty():
        if format_ not in (*_LINES, "json"):
            raise DistError(f"Items as {format_} could control the terminal. Write them to a file.")
        own.set("FEED_EXPORT_ENCODING", None, "cmdline")  # JSON then escapes all but ASCII.

    with open_store(settings, options.spider, check_name=not options.key) as store:
        export = Export(store, own, format_, options.key)
        if options.remove and occupied and not export.count:  # It has the only copy of the last.
            print(f"There are no items, so {path} is left as it is.", file=sys.stderr)
            return 0
        with output_file(path, append=append) as file, progress_bar() as progress:
            export.write(file, partial(progress.advance, progress.add_task("", total=export.count)))
        print(f"Items written from {printable(export.key)}: {export.count}.", file=sys.stderr)
        if options.remove:
            print(f"Removed: {export.remove()}.", file=sys.stderr)
    return 0


def _target(settings: Settings, given: str) -> tuple[str, str]:
    """The path, or - for standard output, and the format."""
    if given == "-":
        return "-", "jsonlines"
    settings = settings.copy()
    settings.delete("FEEDS", "cmdline")  # Those are the crawl's.
    ((uri, feed),) = feed_process_params_from_cli(settings, [given]).items()
    if "://" in uri and not uri.startswith("file://"):
        raise DistError("Items are exported to a local file. Upload it from there.")
    path = file_uri_to_path(uri) if uri.startswith("file://") else uri
    return "-" if uri == "stdout:" else path, feed["format"]
