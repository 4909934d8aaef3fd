"""Pages a second of one worker, beside plain Scrapy and scrapy-redis.

Whole crawls, interleaved, medians. The web server counts the pages, from the first to the last.
"""

import argparse
import statistics
from collections import defaultdict
from dataclasses import dataclass, field

from benchmarks.stage import duration, stage
from tests.support.site import files, links, tree

SYSTEMS = ("scrapy", "scrapy-redis", "scrapy-dist")
CHAINS = 64


def chains(pages, repeated=0):
    """Each page has one new link, and `repeated` links that every page has."""

    def route(hit):
        if hit.path.startswith("/menu/"):
            return links()
        following = int(hit.path[1:]) + CHAINS
        menu = (f"/menu/{number}" for number in range(repeated))
        return links(*([f"/{following}"] if following < pages else []), *menu)

    return route


@dataclass
class Work:
    route: object
    spider: str = "links"
    args: dict = field(default_factory=lambda: {"starts": CHAINS})
    settings: dict = field(default_factory=dict)
    seeds: int = 0  # Pushed for scrapy-dist; in start() for the others.


WORKS = {
    "one-link": Work(chains(6000)),
    "eight-per-domain": Work(
        chains(6000), settings={"CONCURRENT_REQUESTS": 16, "CONCURRENT_REQUESTS_PER_DOMAIN": 8}
    ),
    "repeated-links": Work(chains(1500, repeated=50)),
    "wide": Work(tree(10_000, fan=10), args={}),
    "docs": Work(files("/usr/share/doc/python3.11/html"), spider="docs", args={}),
    "seeds": Work(lambda hit: links(), args={"starts": 100_000}, seeds=100_000),
}


def crawl(work, system, round_trip):
    """Returns pages a second, Redis's CPU seconds a page, and the number of pages."""
    with stage(work.route, round_trip=round_trip, settings_module="benchmarks.settings") as fleet:
        redis, site = fleet.redis, fleet.site
        args = work.args
        if work.seeds and system == "scrapy-dist":
            args = {"starts": 0}
            redis.client.rpush("links:start_urls", *(f"{site.url}/{n}" for n in range(work.seeds)))
        before = redis_cpu(redis)
        options = {"args": args, "env": {"SYSTEM": system}, **work.settings}
        fleet.expect("finished", fleet.start(work.spider, "-L", "INFO", **options), timeout=3600)
        pages = len(site.log)
        seconds = duration(site.log)
        return pages / seconds, (redis_cpu(redis) - before) / pages, pages


def redis_cpu(redis):
    info = redis.client.info("cpu")
    return info["used_cpu_sys"] + info["used_cpu_user"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=", ".join(WORKS))
    parser.add_argument("--ms", type=float, nargs="+", default=[0, 1], help="Redis round trips")
    parser.add_argument("--systems", nargs="+", default=SYSTEMS, choices=SYSTEMS)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| work | system | Redis away | pages | pages/s | range | Redis CPU a page |")
    print("|---|---|---|---|---|---|---|")
    for name in options.works or WORKS:
        results = defaultdict(list)
        for _ in range(options.rounds):
            for system in options.systems:
                for ms in [0] if system == "scrapy" else options.ms:
                    results[system, ms].append(crawl(WORKS[name], system, ms / 1000))
        for (system, ms), runs in results.items():
            rates, cpu, pages = zip(*runs, strict=True)
            print(
                f"| {name} | {system} | {ms:g} ms | {max(pages)} | {statistics.median(rates):.1f}"
                f" | {min(rates):.1f}-{max(rates):.1f} | {statistics.median(cpu) * 1e6:.0f} µs |",
                flush=True,
            )


if __name__ == "__main__":
    main()
