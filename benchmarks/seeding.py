"""Seconds that `scrapy dist seed` takes for a file, from its start to its exit. Medians."""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.fleet import Fleet
from tests.support.redis_server import RedisServer
from tests.support.site import Site

# Each format's header and line. The URLs are only stored, never fetched.
FORMATS = {
    "txt": ("", lambda url, number: url),
    "csv": ("id,url,title\n", lambda url, number: f'{number},{url},"Book, no. {number}"'),
    "jsonl": ("", lambda url, number: json.dumps({"url": url, "meta": {"id": number}})),
}


def write_file(path, count):
    header, line = FORMATS[path.suffix[1:]]
    with path.open("w") as file:
        file.write(header)
        for number in range(count):
            url = f"https://shop{number % 1000}.example/books/{number}?ref=list"
            file.write(line(url, number) + "\n")


def seed(fleet, path, count):
    fleet.redis.client.flushall()
    redis_url = f"REDIS_URL={fleet.redis.url}"
    began = time.monotonic()
    command = fleet.python("-m", "scrapy", "dist", "seed", "tree", "--file", path, "-s", redis_url)
    assert command.wait(600) == 0, command.log
    seconds = time.monotonic() - began
    assert fleet.redis.client.llen("tree:start_urls") == count
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| file | seeds | seconds | range |\n|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as directory,
        RedisServer(directory) as redis,
        Site() as site,
        Fleet(directory, redis, site) as fleet,
    ):
        for name in FORMATS:
            path = Path(directory, f"seeds.{name}")
            write_file(path, options.seeds)
            times = [seed(fleet, path, options.seeds) for _ in range(options.rounds)]
            print(
                f"| {name} | {options.seeds} | {statistics.median(times):.1f}"
                f" | {min(times):.1f}-{max(times):.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
