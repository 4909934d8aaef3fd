"""How a fleet behaves at full size: a real site, waking up, long callbacks, memory, scaling."""

import re
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.stage import duration, run_named, stage
from tests.support.judge import bag, each_once, shares
from tests.support.site import Page, files, links, tree
from tests.support.waiting import wait_for


def real_site():
    with stage(files("/usr/share/doc/python3.11/html")) as fleet:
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


def worker_memory():
    """start() yields a million requests while the site answers a few."""
    with stage(lambda hit: links(delay=0.2)) as fleet:
        worker = fleet.start("endless", CONCURRENT_REQUESTS=8)
        for count in (100_000, 300_000, 1_000_000):
            while fleet.status("endless").queued < count:
                time.sleep(0.2)
            peak = re.search(
                r"VmHWM:\s+(\d+)", Path(f"/proc/{worker.popen.pid}/status").read_text()
            )
            print(f"{count:,} requests: {int(peak[1]) / 1024:.0f} MB at the peak", flush=True)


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


def scaling():
    """Pages of one second on 200 hosts."""
    rates = {}
    for count in (1, 16):
        with stage(lambda hit: links(delay=1), hosts=200) as fleet:
            fleet.crawl(count, "hosts", args={"pages": ",".join([str(2 * count)] * 200)})
            log = fleet.site.log[1:]
            rates[count] = len(log) / duration(log)
    print(f"{rates[1]:.1f} and {rates[16]:.1f} pages/s: {rates[16] / rates[1] / 16:.2f} of linear")


if __name__ == "__main__":
    every = (real_site, wake_up, long_callback, worker_memory, cookies, scaling)
    run_named({each.__name__: each for each in every}, sys.argv[1:])
