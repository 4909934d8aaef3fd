"""Time for a bulk fetch of mixed good and failing URLs, start-up included. Checks every result."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from scrapy_dist import Fetcher
from tests.support.fetching import mixed_urls, outcomes
from tests.support.fleet import Fleet, read_lines
from tests.support.judge import most_open
from tests.support.site import Site


def by_library(urls, concurrency, site):
    fetcher = Fetcher(concurrency)
    for url in urls:
        fetcher.register(url)
    return [(each.url, each.status, each.body) for each in fetcher.process()]


def by_command(urls, concurrency, site):
    with tempfile.TemporaryDirectory() as directory, Fleet(directory, None, site, "") as fleet:
        Path(directory, "urls.txt").write_text("\n".join(urls))
        arguments = ("dist", "fetch", "urls.txt", "-o", "out.jl", "-c", concurrency)
        command = fleet.python("-m", "scrapy", *arguments)
        assert command.wait(3600) == 0, command.log
        lines = read_lines(Path(directory, "out.jl"))
    return [(each["url"], each["status"], (each["body"] or "").encode()) for each in lines]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--urls", type=int, default=10_000)
    parser.add_argument("--concurrency", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| form | URLs | errors | requests served | most open | seconds | range | URLs/s |")
    print("|---|---|---|---|---|---|---|---|")
    for name, fetch in (("`Fetcher.process`", by_library), ("`scrapy dist fetch`", by_command)):
        times, peak = [], 0
        for _ in range(options.rounds):
            with Site(outcomes, hosts=4) as site:
                expected = mixed_urls(site, options.urls)
                began = time.monotonic()
                results = fetch([url for url, _, _ in expected], options.concurrency, site)
                times.append(time.monotonic() - began)
            assert results == expected, "The results are wrong or out of order."
            peak = max(peak, most_open(site.log))
        errors, seconds = sum(status is None for _, status, _ in results), statistics.median(times)
        print(
            f"| {name} | {len(results)} | {errors} | {len(site.log)} | {peak} | {seconds:.1f}"
            f" | {min(times):.1f}-{max(times):.1f} | {len(results) / seconds:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
