"""Add seeds. Example: scrapy dist seed books https://example.com/ --file more.csv"""

import dis
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from types import CodeType

from redis import Redis
from rich.progress import Progress
from scrapy import Spider
from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader

from scrapy_dist.cli.output import printable
from scrapy_dist.cli.progress import progress_bar
from scrapy_dist.cli.target import load_crawler
from scrapy_dist.config import Config, read_config
from scrapy_dist.connection import explained, store_client
from scrapy_dist.errors import DistError
from scrapy_dist.url_files import SeedLine, raw_lines, read_seeds, seed_line
from scrapy_dist.worker.renamed import overrides
from scrapy_dist.worker.seeds import wrong_type_message

USAGE = "seed SPIDER [URL ...] [--file FILE|-] [--column NAME] [--key KEY] [--raw]"

_BATCH = 2000
_MAX_NAMED = 100


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("urls", nargs="*", metavar="URL", help="a URL, or a JSON object")
    parser.add_argument("--file", help="text, JSON Lines or CSV; - for standard input")
    parser.add_argument("--column", metavar="NAME", help="the heading of the CSV's URL column")
    parser.add_argument("--key", help="the Redis key to add to, in place of the spider's")
    parser.add_argument(
        "--raw", action="store_true", help="push lines unchecked, for a spider's own seed format"
    )


class _Seeder:
    def __init__(self, client: Redis, config: Config, key: str, progress: Progress) -> None:
        self._client = client
        self._config = config
        self._key = key
        self._progress = progress
        self.added = self.repeated = self.bad = 0

    def add(self, lines: Iterator[SeedLine], unit: str, total: int | None) -> None:
        task = self._progress.add_task(unit, total=total)
        while batch := list(islice(lines, _BATCH)):
            if self._config.seed_encoding != "utf-8":
                batch = [_recoded(line, self._config.seed_encoding) for line in batch]
            good = [line.data for line in batch if not line.error]
            if len(good) < len(batch):
                self._name_bad((line for line in batch if line.error), unit)
            new = self._push(good) if good else 0
            self.added, self.repeated = self.added + new, self.repeated + len(good) - new
            self._progress.update(task, completed=batch[-1].number)

    def _push(self, seeds: list[bytes]) -> int:
        if self._config.seed_type == "set":
            return self._client.sadd(self._key, *seeds)
        if self._config.seed_type == "zset":
            return int(self._client.zadd(self._key, {seed: _score(seed) for seed in seeds}) or 0)
        self._client.rpush(self._key, *seeds)  # The tail, so that they are read in order.
        return len(seeds)

    def _name_bad(self, lines: Iterable[SeedLine], unit: str) -> None:
        for line in lines:
            self.bad += 1
            if self.bad <= _MAX_NAMED:
                text = line.data.decode(errors="replace")
                shown = f" ({printable(text)[:80]})" if text and text[0] != "{" else ""
                print(f"{unit} {line.number}: {printable(line.error)}{shown}", file=sys.stderr)


def run(settings: Settings, options: Namespace) -> int:
    if not options.urls and not options.file:
        raise DistError("Give URLs, --file FILE, or --file - to read standard input.")
    crawler = load_crawler(settings, options.spider)
    if not options.key:
        _check_key_is_known(settings, options.spider, crawler.spidercls)
    config = read_config(crawler.settings, options.spider, crawler.spidercls)
    key = options.key or config.keys.seeds[0]
    progress = progress_bar()
    with store_client(crawler.settings) as client, explained(client):
        found = str(client.type(key), "ascii")
        if found not in ("none", config.seed_type):
            raise DistError(wrong_type_message(key, found, config.seed_type))
        seeder = _Seeder(client, config, key, progress)
        try:
            with progress:
                checked = (seed_line(number, url) for number, url in enumerate(options.urls, 1))
                if options.urls:
                    seeder.add(
                        raw_lines(options.urls) if options.raw else checked, "argument", None
                    )
                if options.file:
                    lines = read_seeds(options.file, options.column, options.raw)
                    total = None if progress.disable else _count_lines(options.file)
                    seeder.add(lines, "line", total)
        finally:  # Also after a failure, so that it is known how far it got.
            print(f"Seeds added to {printable(key)}: {seeder.added}.")
    if seeder.repeated:
        print(f"Already there: {seeder.repeated}.")
    if seeder.bad:
        named = f" (the first {_MAX_NAMED} are named)" if seeder.bad > _MAX_NAMED else ""
        print(f"Bad, and left out: {seeder.bad}{named}.", file=sys.stderr)
        if overrides(crawler.spidercls, "make_request_from_data"):
            print("If the spider has its own seed format, pass --raw.", file=sys.stderr)
    elif not seeder.added and not seeder.repeated:
        raise DistError("The input holds no seeds.")
    return int(seeder.bad > 0)


def _check_key_is_known(settings: Settings, name: str, spidercls: type[Spider]) -> None:
    """Seeds at a key that no worker reads would wait for ever."""
    if spidercls is Spider and get_spider_loader(settings).list():
        raise DistError(f"The project has no spider {name!r}. Check the name, or pass --key.")
    for method in ("__init__", "from_crawler"):
        code: CodeType | None = getattr(getattr(spidercls, method), "__code__", None)
        if overrides(spidercls, method) and code and _sets_key(code):
            raise DistError(f"The spider sets its redis_key in {method}. Pass it with --key.")


def _sets_key(code: CodeType) -> bool:
    steps = dis.get_instructions(code)
    return any(step.opname == "STORE_ATTR" and step.argval == "redis_key" for step in steps)


def _recoded(line: SeedLine, encoding: str) -> SeedLine:
    try:
        return line._replace(data=line.data.decode().encode(encoding))
    except UnicodeError:
        return line._replace(error=line.error or f"it cannot be written in {encoding}")


def _score(seed: bytes) -> float:
    with suppress(ValueError, TypeError, OverflowError):
        if seed.startswith(b"{"):
            return float(int(float(json.loads(seed).get("priority", 0))))
    return 0


def _count_lines(source: str) -> int | None:
    """None for what cannot be read twice."""
    with suppress(OSError):
        if source != "-" and Path(source).is_file():
            with open(source, "rb") as file:
                return sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b""))
    return None
