"""`scrapy dist run` on a parse-heavy site.

rates    pages a second by number of workers, and the cores that everything else takes meanwhile
elastic  the size of an elastic pool over time, for one burst of seeds
"""

import argparse
import os
import signal
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

import scrapy

from benchmarks.stage import redis_cpu
from tests.project.spiders.base import SITE
from tests.support.fleet import Fleet, read_lines
from tests.support.pools import start_pool, wait_for_workers
from tests.support.redis_server import RedisServer
from tests.support.site import Site, tree

ROWS = "".join(
    f'<tr><td class="name">Part {n}</td><td class="price">{n}.50</td></tr>' for n in range(150)
)


class Tables(scrapy.Spider):
    name = "tables"
    start_urls = [f"{SITE}/0"]

    def parse(self, response):
        prices = {
            row.css(".name::text").get(): float(row.css(".price::text").get())
            for row in response.css("tr")
        }
        yield {"url": response.url, "dearest": max(prices, key=prices.get), "rows": len(prices)}
        yield from response.follow_all(css="a")


def tables(pages):
    linked = tree(pages, fan=10)

    def route(hit):
        page = linked(hit)
        page.body = page.body.replace("<body>", f"<body><table>{ROWS}</table>")
        return page

    return route


@contextmanager
def running(route, *arguments, **options):
    """The site answers once its `open` is set."""
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        redis = stack.enter_context(RedisServer(directory, "--appendonly", "yes"))
        site = stack.enter_context(Site(route))
        fleet = stack.enter_context(Fleet(directory, redis, site, "benchmarks.settings"))
        site.open.clear()
        options["SPIDER_MODULES"] = "benchmarks.pool"
        yield fleet, start_pool(fleet, "tables", "-o", "items.jl", *arguments, **options)


def process_cpu(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def crawl(mode, workers, pages):
    """Returns pages a second, and the cores used by the site, Redis and the parent."""
    with running(tables(pages), "-n", workers, "--pipelines", mode) as (fleet, pool):

        def clocks():
            cpus = time.process_time(), sum(redis_cpu(fleet.redis)), process_cpu(pool.popen.pid)
            return time.monotonic(), *cpus

        wait_for_workers(fleet, "tables", workers)
        before = clocks()
        fleet.site.open.set()
        while len(fleet.site.log) < pages and pool.running:
            time.sleep(0.02)
        seconds, *cpus = (end - start for start, end in zip(before, clocks(), strict=True))
        assert pool.wait() == 0, pool.log
        assert len(read_lines(fleet.directory / "items.jl")) == pages
        return pages / seconds, *(cpu / seconds for cpu in cpus)


def rates(options):
    results = defaultdict(list)
    for _ in range(options.rounds):
        for mode in ("parent", "workers"):
            for workers in (1, options.workers):
                results[mode, workers].append(crawl(mode, workers, options.pages))
    print("| pipelines | workers | pages/s | range | against 1 | site | Redis | parent |")
    print("|---|---|---|---|---|---|---|---|")
    for (mode, workers), runs in results.items():
        all_rates, *cores = zip(*runs, strict=True)
        rate = statistics.median(all_rates)
        ratio = rate / statistics.median(run[0] for run in results[mode, 1])
        shares = " | ".join(f"{statistics.median(each):.3f}" for each in cores)
        print(
            f"| {mode} | {workers} | {rate:.1f} | {min(all_rates):.1f}-{max(all_rates):.1f}"
            f" | {ratio:.2f}x | {shares} |"
        )
    print("\nThe last three columns are in cores. Start-up is not counted.")


def elastic(options):
    arguments = ("-n", options.workers, "--elastic", "--keep-alive")
    with running(tables(0), *arguments, args={"start_urls": ""}) as (fleet, pool):
        wait_for_workers(fleet, "tables", 1)
        fleet.site.open.set()
        print("| seconds since the burst | workers | pages fetched |\n|---|---|---|")
        seeds = (f"{fleet.site.url}/{number}" for number in range(1, options.pages + 1))
        fleet.redis.client.rpush("tables:start_urls", *seeds)
        began, last = time.monotonic(), None
        while last != (1, True) and pool.running:
            pages = len(fleet.site.log)
            # The parent is a member too.
            now = (fleet.status("tables").workers - 1, pages >= options.pages)
            if now != last:
                print(f"| {time.monotonic() - began:.1f} | {now[0]} | {pages} |", flush=True)
            last = now
            time.sleep(0.1)
        pool.signal(signal.SIGTERM)
        assert pool.wait() == 0, pool.log


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=("rates", "elastic"))
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--pages", type=int, default=3000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    {"rates": rates, "elastic": elastic}[options.what](options)


if __name__ == "__main__":
    main()
