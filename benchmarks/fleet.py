"""How a fleet behaves at full size: a real site, waking up, long callbacks, memory, scaling."""

import argparse
import re
import statistics
import time
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.results import add_common_options, interleaved, median, save
from benchmarks.stage import duration, redis_cpu, run_named, stage
from benchmarks.works import PYTHON_DOCS
from tests.support.judge import bag, each_once, shares
from tests.support.site import Page, files, links, tree
from tests.support.waiting import wait_for


def real_site():
    with stage(files(PYTHON_DOCS)) as fleet:
        fleet.expect("finished", fleet.start("docs", "-o", "p.jl", env={"PLAIN": "1"}), timeout=600)
        plain = Counter(hit.target for hit in fleet.site.take_log())
        workers = fleet.start_many(3, "docs")
        wait_for(lambda: not any(worker.running for worker in workers), 600)
        lag = time.monotonic() - max(hit.end for hit in fleet.site.log)
        fleet.expect("finished", *workers)
        print(
            f"{plain.total()} pages; the same as plain Scrapy's: {fleet.site.counts() == plain};"
            f" the same items: {bag(fleet.items()) == bag(fleet.read('p.jl'))};"
            f" shares {sorted(round(share, 2) for share in shares(fleet.site.log).values())};"
            f" all had exited {lag:.2f} s after the last page"
        )


def wake_up():
    for state, route in (("idle", lambda hit: links()), ("busy", tree(10**7, fan=10, delay=0.05))):
        with stage(route) as fleet:
            fleet.start_many(3, "tree", DIST_KEEP_ALIVE=True)
            fleet.wait_until_idle("tree", 3) if state == "idle" else fleet.wait_for_hits(200)
            waits = [seed_latency(fleet, f"/seed{number}") for number in range(40)]
            print(
                f"{state}: lpush to fetch {statistics.median(waits) * 1000:.1f} ms at the median,"
                f" {max(waits) * 1000:.1f} ms at worst"
            )
            if state == "idle":
                time.sleep(2)
                fleet.redis.client.config_resetstat()
                time.sleep(20)
                commands = fleet.redis.client.info("stats")["total_commands_processed"]
                print(
                    f"idle: {commands / 20 / 3:.1f} commands a second a worker, scripts' included"
                )


def seed_latency(fleet, path):
    time.sleep(0.2)
    pushed = time.monotonic()
    fleet.redis.client.lpush("tree:start_urls", fleet.site.url + path)
    return wait_for(lambda: [hit for hit in fleet.site.log if hit.path == path])[0].start - pushed


def long_callback():
    for seconds in (20, 60):
        with stage(tree(300, delay=0.03)) as fleet:
            workers = fleet.start_many(3, "blocking", args={"seconds": seconds})
            fleet.expect("finished", *workers, timeout=120)
            print(
                f"{seconds} s on the only page:"
                f" each page once: {fleet.site.counts() == each_once(300)};"
                f" shares {sorted(round(share, 2) for share in shares(fleet.site.log).values())}"
            )


def worker_memory(options):
    """start() yields a million requests while the site answers a few."""
    peaks = {}
    with stage(lambda hit: links(delay=0.2), cluster=options.cluster) as fleet:
        worker = fleet.start("endless", CONCURRENT_REQUESTS=8)
        for count in (round(each * options.scale) for each in (100_000, 300_000, 1_000_000)):
            while fleet.status("endless").queued < count:
                assert worker.running, worker.log
                time.sleep(0.2)
            status = Path(f"/proc/{worker.popen.pid}/status").read_text()
            peaks[count] = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024
            print(f"{count:,} requests: {peaks[count]:.0f} MB at the peak", flush=True)
    return {"peak_mb_by_requests": peaks}


def cookies():
    """The rate on one host whose every page sets a cookie, after another host has set many."""
    for held in (0, 50_000):

        def route(hit, held=held):
            names = [f"{hit.path[1:]}_{n}" for n in range(held // 1000)]
            if hit.host == "127.0.0.2":
                return Page(headers=[("Set-Cookie", f"c{n}=1; Path=/{n}") for n in names])
            return Page(headers=[("Set-Cookie", f"visit={hit.path[1:]}")])

        with stage(route, hosts=2) as fleet:
            workers = fleet.start_many(2, "two_hosts_in_turn")
            fleet.expect("finished", *workers, timeout=600)
            log = [hit for hit in fleet.site.log if hit.host == "127.0.0.1"]
            print(f"{held:,} cookies held for another host: {len(log) / duration(log):.0f} pages/s")


def scaling(options):
    """Pages of one second on 200 hosts, as many for each worker."""
    hosts, many = max(1, round(200 * options.scale)), options.workers
    runs = {1: [], many: []}
    for _, count in interleaved([1, many], options.rounds):
        with stage(lambda hit: links(delay=1), hosts=hosts, cluster=options.cluster) as fleet:
            workers = fleet.start_many(
                count, "hosts", args={"pages": ",".join([str(2 * count)] * hosts)}
            )
            before = redis_cpu(fleet.redis)
            fleet.expect("finished", *workers, timeout=600)
            log = fleet.site.log[1:]
            cpu = [(b - a) / len(log) for a, b in zip(before, redis_cpu(fleet.redis), strict=True)]
            rate = len(log) / duration(log)
            runs[count].append({"rate": rate, "redis_cpu": sum(cpu), "busiest": max(cpu)})
    alone, together = median(runs[1], "rate"), median(runs[many], "rate")
    print(f"{alone:.1f} and {together:.1f} pages/s: {together / alone / many:.2f} of linear")
    total, busiest = (median(runs[many], name) * 1e6 for name in ("redis_cpu", "busiest"))
    print(f"Redis CPU a page with {many}: {total:.0f} µs, {busiest:.0f} of them on one server")
    return {"runs_by_workers": runs}


def main():
    # These take the options, and return figures to save.
    measured = {each.__name__: each for each in (worker_memory, scaling)}
    others = {each.__name__: each for each in (real_site, wake_up, long_callback, cookies)}
    names = [*others, *measured]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(names))
    group = parser.add_argument_group(f"for {' and '.join(measured)}")
    add_common_options(group)
    group.add_argument("--rounds", type=int, default=2, help="of scaling")
    group.add_argument("--workers", type=int, default=16, help="of scaling")
    options = parser.parse_args()
    if not set(options.scenarios) <= set(names):
        parser.error(f"the scenarios are {', '.join(names)}")

    def measure(name):
        entry = f"{name} on Cluster" if options.cluster else name
        save(options.json, entry, measured[name](options))

    run_named(others | {name: partial(measure, name) for name in measured}, options.scenarios)


if __name__ == "__main__":
    main()
