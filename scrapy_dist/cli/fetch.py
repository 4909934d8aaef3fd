"""Download a list of URLs, and write one JSON line for each, in order. The same command resumes
after an interruption. Example: scrapy dist fetch urls.txt -o out.jl"""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from rich.console import Console
from scrapy import Spider
from scrapy.settings import Settings

from scrapy_dist.cli.output import printable
from scrapy_dist.connection import is_embedded
from scrapy_dist.errors import DistError
from scrapy_dist.fetcher.helping import help_fetch
from scrapy_dist.fetcher.ordering import fetch_in_order
from scrapy_dist.fetcher.registration import Registration, register
from scrapy_dist.fetcher.result_file import ResultFile, result_line
from scrapy_dist.fetcher.settings import GIVEN, SPIDER, fetch_settings
from scrapy_dist.url_files import read_seeds
from scrapy_dist.worker.seed_format import seed_request

USAGE = "fetch (FILE [-o OUT | -O OUT] | --join NAME) [-c N] [--no-redirect] [--column NAME]"

_OTHER_FORMATS = (".csv", ".json", ".marshal", ".pickle", ".xml")


def add_arguments(parser: ArgumentParser) -> None:
    # Not nargs="?": argparse would leave it empty if an option came between the verb and it.
    file = parser.add_argument("file", metavar="FILE", help="URLs, JSON Lines or CSV; - is stdin")
    file.required = False
    output = parser.add_mutually_exclusive_group()
    output.add_argument("-o", "--output", metavar="OUT", help="write to OUT, or resume it")
    output.add_argument("-O", "--overwrite-output", metavar="OUT", help="write to OUT from the top")
    output.add_argument("--join", metavar="NAME", help="work for the running fetch of this name")
    parser.add_argument("-c", "--concurrency", type=int, metavar="N", help="most requests open")
    parser.add_argument("--no-redirect", action="store_true", help="return redirects as results")
    parser.add_argument("--column", metavar="NAME", help="the heading of a table's URL column")


def run(settings: Settings, options: Namespace) -> int:
    if bool(options.file) == bool(options.join):
        raise DistError("Give either a FILE of URLs or --join NAME.")
    settings = fetch_settings(settings, options.concurrency, False if options.no_redirect else None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if options.join:
            settings.set("DIST_JOB", options.join, GIVEN)
            help_fetch(settings)
            _say("The fetch is over.")
        else:
            _fetch(settings, options)
    except KeyboardInterrupt:
        target = options.output or options.overwrite_output
        _say(f"Interrupted. To resume, run it with -o {target}" if target else "Interrupted.")
        return 130
    except OSError as error:
        raise DistError(f"Cannot write {error.filename or 'results'}: {error.strerror}.") from None
    return 0


def _fetch(settings: Settings, options: Namespace) -> None:
    registrations = _read(options.file, options.column)
    # A list that cannot be read must be refused before the output is touched.
    registrations = chain(list(islice(registrations, 1)), registrations)
    name = options.output or options.overwrite_output or "-"
    path = Path(name)
    if path.suffix.lower() in _OTHER_FORMATS:
        raise DistError(f"Results are JSON Lines, so name the file {path.with_suffix('.jl')}.")
    if path.is_file() and Path(options.file).exists() and path.samefile(options.file):
        raise DistError(f"{path} is the list itself. Name another file for the results.")
    if name in ("-", "/dev/stdout") or (path.exists() and not path.is_file()):
        with open(sys.stdout.fileno() if name == "-" else path, "ab", closefd=name != "-") as out:
            _say(_write(registrations, settings, out))
        return
    resumes = options.output and path.exists()
    with path.open("a+b") as out:
        results = ResultFile(path, out)
        if not resumes:
            results.start_over()
        registrations = results.skip_done(registrations)
        if results.kept:
            _say(f"{path} has {results.kept} results already. They are kept.")
        _say(_write(registrations, settings, out, results.spool_path))
        results.remove_spool()


def _write(
    registrations: Iterator[Registration],
    settings: Settings,
    out: BinaryIO,
    spool_path: Path | None = None,
) -> str:
    """Returns the summary."""
    if not settings.get("DIST_JOB") and not is_embedded(settings):
        settings.set("DIST_JOB", os.urandom(4).hex(), GIVEN)
        _say(f"Other hosts can help with: scrapy dist fetch --join {settings['DIST_JOB']}")
    counts: Counter[str] = Counter()

    def summary() -> str:
        kinds = ", ".join(f"{count} with {kind}" for kind, count in sorted(counts.items()))
        return f"Fetched {counts.total()}" + (f": {kinds}." if kinds else ".")

    results = fetch_in_order(registrations, settings, in_project=True, spool_path=spool_path)
    console = Console(stderr=True, quiet=out.isatty() or not sys.stderr.isatty())
    with closing(results), console.status(summary()) as progress:
        for number, result in results:
            out.write(result_line(number, result))
            out.flush()
            kind = f"status {result.status // 100}xx" if result.status else "an error"
            counts[kind] += 1
            progress.update(summary())
    return summary()


def _read(source: str, column: str | None) -> Iterator[Registration]:
    spider = Spider(SPIDER)
    for number, data, error in read_seeds(source, column):
        is_json = data.startswith(b"{")
        try:
            if not error:
                yield register(number, seed_request(spider, data) if is_json else data.decode())
                continue
        except (TypeError, ValueError) as refusal:
            error = str(refusal)
        # A JSON line may hold credentials anywhere.
        yield Registration.refused(number, "" if is_json else data.decode(errors="replace"), error)


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)
