"""What each verb costs on a small and a large crawl, and how soon live workers follow an order."""

import argparse
import statistics
import time
from itertools import islice

from benchmarks.stage import stage
from scrapy_dist.operations import steering
from scrapy_dist.operations.hosts import list_hosts
from scrapy_dist.operations.status import read_report
from tests.support.actor import Actor
from tests.support.site import Page
from tests.support.verbs import push_request
from tests.support.waiting import wait_for

HOST = "127.0.0.1"
ITEM = b'{"url": "https://shop.example/books/%d", "title": "A book", "price": 12.5}'
WITH_WORKERS = [
    "list",
    "doctor",
    "status tree",
    "hosts tree",
    "peek tree",
    "pause tree",
    "resume tree",
    "limit tree shop1.example --delay 1",
    "export tree -O items.csv",
    "stop tree --no-wait",
]
WITHOUT = [
    "wait tree",
    "dump tree tree.dump",
    "export tree -O items.jl --remove",
    "reset tree --yes",
    "restore tree tree.dump",
]


def fill(store, hosts):
    """Two requests and an item for each host, and 20 workers that hold 50 requests each."""
    actors = [Actor(store, name=f"worker-{number}") for number in range(20)]
    ops = (
        op
        for number in range(hosts)
        for op in (
            push_request(f"https://shop{number}.example/books/1"),
            push_request(f"https://shop{number}.example/books/2"),
            ("item", ITEM % number),
        )
    )
    while step := list(islice(ops, 1500)):
        actors[0].exchange(*step)
    for actor in actors:
        actor.exchange(want=min(50, hosts // 20))
    return actors


def measured(client, action):
    """Milliseconds: on the clock, of Redis's CPU, and of its longest command."""

    def cpu():
        info = client.info("cpu")
        return info["used_cpu_user_main_thread"] + info["used_cpu_sys_main_thread"]

    client.slowlog_reset()
    used, began = cpu(), time.monotonic()
    action()
    wall, used = time.monotonic() - began, cpu() - used
    longest = max((entry["duration"] for entry in client.slowlog_get(-1)), default=0)
    return wall * 1000, used * 1000, longest / 1000


def print_row(name, hosts, wall, used, longest):
    print(f"| {name} | {hosts:,} | {wall:,.0f} | {used:,.1f} | {longest:.1f} |", flush=True)


def costs(hosts):
    with stage(None) as fleet:
        client, store = fleet.redis.client, fleet.store("tree")
        actors = fill(store, hosts)
        client.config_set("slowlog-log-slower-than", 100)
        client.config_set("slowlog-max-len", 100_000)

        def verb(line):
            result = fleet.command("dist", *line.split())
            assert result.returncode == (5 if line == "wait tree" else 0), result.stderr

        for name, read in (("status", read_report), ("host list", list_hosts)):
            rounds = [measured(client, lambda r=read: r(store)) for _ in range(9)]
            medians = map(statistics.median, zip(*rounds, strict=True))
            print_row(f"the dashboard's {name}", hosts, *medians)
        for line in WITH_WORKERS + WITHOUT:
            if line == WITHOUT[0]:
                for actor in actors:
                    actor.exchange(leave="stop")
            print_row(f"`{line}`", hosts, *measured(client, lambda each=line: verb(each)))
        status = fleet.status("tree")
        assert status.queued + status.in_flight == 2 * hosts


def orders(rounds, **settings):
    """Two busy workers on one host. The site's log tells when an order has taken hold."""
    with stage(lambda hit: Page(delay=0.05)) as fleet:
        store, log, found = fleet.store("hosts"), fleet.site.log, {}
        workers = fleet.start_many(2, "hosts", args={"pages": 1500 * rounds}, **settings)

        def until_last_request(order):
            busy = len(log) + 40
            wait_for(lambda: len(log) > busy)
            began = time.monotonic()
            order()
            wait_for(lambda: time.monotonic() - max(began, log[-1].start) > 1.5)
            return max(0, log[-1].start - began)

        def until_next_request(order):
            began, count = time.monotonic(), len(log)
            order()
            wait_for(lambda: len(log) > count)
            return log[count].start - began

        pairs = {
            ("pause", "resume"): (lambda: steering.pause(store), lambda: steering.resume(store)),
            ("pause --host", "resume --host"): (
                lambda: steering.pause_host(store, HOST),
                lambda: steering.resume_host(store, HOST),
            ),
            ("limit --delay 600", "limit --clear"): (
                lambda: steering.set_limit(store, HOST, delay=600),
                lambda: steering.clear_limit(store, HOST),
            ),
        }
        for _ in range(rounds):
            for (holds, frees), (hold, free) in pairs.items():
                found.setdefault(holds, []).append(until_last_request(hold))
                found.setdefault(frees, []).append(until_next_request(free))
        found["stop"] = [until_last_request(lambda: steering.stop(store))]
        fleet.expect("shutdown", *workers)
    for name, times in found.items():
        print(f"| `{name}` | {statistics.median(times) * 1000:.0f} | {max(times) * 1000:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="+", default=[100, 100_000])
    parser.add_argument("--rounds", type=int, default=5, help="of each order")
    options = parser.parse_args()
    print(
        "| verb | hosts | ms in all | ms of Redis CPU | longest command, ms |\n" + "|---" * 5 + "|"
    )
    for hosts in options.hosts:
        costs(hosts)
    print("\n| order | ms until it holds, median | most |\n|---|---|---|")
    orders(options.rounds)


if __name__ == "__main__":
    main()
