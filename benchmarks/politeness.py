"""Host limits on four workers, as the web server sees them."""

import statistics
import sys

from benchmarks.stage import duration, run_named, stage
from tests.support.fleet import JOINED
from tests.support.judge import gaps, shares, time_by_open
from tests.support.site import links
from tests.support.waiting import wait_for


def pages(fleet):
    return [hit for hit in fleet.site.log if hit.path != "/start"]


def delay():
    for round_trip in (0, 0.02):
        with stage(lambda hit: links(), round_trip=round_trip) as fleet:
            options = {"args": {"pages": "201"}, "DOWNLOAD_DELAY": 0.2, "DOWNLOAD_DELAY_JITTER": 0}
            fleet.site.open.clear()
            workers = [
                fleet.start("hosts", env={"CLOCK_SKEW": str(skew)}, **options)
                for skew in (0, 0.1, 90, -3600)
            ]
            for worker in workers:
                worker.wait_for_log(JOINED)
            fleet.site.open.set()
            fleet.expect("finished", *workers)
            found = gaps(pages(fleet))
            print(
                f"Redis {round_trip * 1000:g} ms away:"
                f" {sum(gap >= 0.18 for gap in found) / len(found):.1%} of gaps at least 0.18 s,"
                f" shortest {min(found):.3f} s, {0.2 * len(found) / sum(found):.1%} of the allowed"
                f" rate, {len(shares(pages(fleet)))} workers took part"
            )


def concurrency():
    with stage(lambda hit: links(delay=0.3)) as fleet:
        fleet.crawl(4, "hosts", args={"pages": "120"}, CONCURRENT_REQUESTS_PER_DOMAIN=2)
        seconds = time_by_open(pages(fleet))
        print(f"at most {max(seconds)} open; 2 open {seconds[2] / seconds.total():.1%} of the time")


def slow_host():
    """127.0.0.1 takes 2 s a page. The other three take 0 or 50 ms."""
    for workers, latency, count in ((1, 0, 1500), (1, 0.05, 1200), (4, 0.05, 800)):
        times = {
            slow: statistics.median(fast_hosts(workers, latency, count, slow) for _ in range(3))
            for slow in (0, 500)
        }
        print(
            f"{workers} workers, fast pages of {latency * 1000:g} ms: {times[0]:.2f} s alone,"
            f" {times[500]:.2f} s beside the slow host ({times[500] / times[0]:.2f}x)"
        )


def fast_hosts(workers, latency, count, slow):
    def route(hit):
        is_slow = hit.host == "127.0.0.1" and hit.path != "/start"
        return links(delay=2 if is_slow else latency)

    def fast():
        return [hit for hit in fleet.site.log if hit.host != "127.0.0.1" and hit.end]

    with stage(route, hosts=4) as fleet:
        fleet.start_many(workers, "hosts", args={"pages": f"{slow},{count},{count},{count}"})
        fleet.wait_for_hits(3 * count)
        wait_for(lambda: len(fast()) == 3 * count, 120)
        return duration(fast())


if __name__ == "__main__":
    run_named({each.__name__: each for each in (delay, concurrency, slow_host)}, sys.argv[1:])
