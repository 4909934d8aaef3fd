"""What the dashboard's data and /metrics cost: python -m benchmarks.dashboard [--scale 0.01]"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.stage import redis_cpu
from tests.support.actor import Actor, open_store, push
from tests.support.dashboard import serving
from tests.support.history import record_past
from tests.support.redis_server import RedisServer

ROUNDS = 9
TABS, TAB_SECONDS = 100, 5


def fill(store, hosts, failures):
    worker = Actor(store)
    ops = [push(b"%d" % n, host=b"host-%d.example" % n) for n in range(hosts)]
    ops += [("fail", 0, "download", "HTTP 503", f"http://a.example/{n}") for n in range(failures)]
    for first in range(0, len(ops), 400):
        worker.exchange(*ops[first : first + 400])
    worker.exchange(want=32)
    record_past(store, [(age, 100, 90, hosts, 1) for age in range(3600, -1, -1)])


def time_reading(store, path):
    """Median milliseconds of the answer and of Redis's CPU, with nothing cached, and its bytes."""
    runs = []
    for _ in range(ROUNDS):
        with serving(store) as web:
            cpu, started = sum(redis_cpu(store)), time.perf_counter()
            answer = web.ask(path)
            runs.append((time.perf_counter() - started, sum(redis_cpu(store)) - cpu))
        assert answer.status == 200 and "queued" in answer.text, answer.text
    return *(1000 * statistics.median(each) for each in zip(*runs, strict=True)), len(answer.text)


def load_of_tabs(store):
    """The share of a core that Redis spends while each tab asks once a second."""

    def tab(number):
        time.sleep(number / TABS)
        for _ in range(TAB_SECONDS):
            web.json("/api/view")
            time.sleep(1)

    with serving(store) as web, ThreadPoolExecutor(TABS) as tabs:
        cpu, started = sum(redis_cpu(store)), time.perf_counter()
        list(tabs.map(tab, range(TABS)))
        return (sum(redis_cpu(store)) - cpu) / (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the large crawl's size")
    scale = parser.parse_args().scale
    for hosts, failures in ((10, 10), (int(100_000 * scale), int(10_000 * scale))):
        with tempfile.TemporaryDirectory() as directory, RedisServer(directory) as redis:
            store = open_store(redis)
            fill(store, hosts, failures)
            print(f"## {hosts:,} hosts, {failures:,} failed requests")
            for path in ("/api/view", "/metrics"):
                answer, cpu, size = time_reading(store, path)
                print(f"{path}: {answer:.1f} ms, {cpu:.1f} ms of Redis's CPU, {size:,} bytes")
            print(f"{TABS} tabs: {load_of_tabs(store):.1%} of a core in Redis")


if __name__ == "__main__":
    main()
