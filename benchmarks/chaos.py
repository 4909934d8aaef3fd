"""A crawl under seeded faults. The web server and the stored items are the judges."""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

from tests.support.fleet import JOINED, Fleet
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay
from tests.support.site import Page, Site, tree
from tests.support.waiting import wait_for

TIMEOUT = 2
FAULTS = ("kill", "freeze", "restart", "cut", "swallow")


@dataclass
class Outcome:
    faults: Counter
    pages_missing: int
    items_missing: int
    items_doubled: int
    feed_items_missing: int
    refetches: int
    failed: int


def awkward_site(pages):
    """A tree in which some pages redirect and some fail at first."""
    route, failed_once = tree(pages, delay=0.02), set()

    def awkward(hit):
        number = int(hit.path[1:])
        if number % 7 == 3 and not hit.query:
            return Page(status=302, headers=[("Location", f"{hit.path}?moved=1")])
        if number % 11 == 5 and number not in failed_once:
            failed_once.add(number)
            return Page(status=503)
        return route(hit)

    return awkward


class Chaos:
    def __init__(self, fleet, relay, workers, seed):
        self.fleet, self.relay, self.random = fleet, relay, random.Random(seed)
        self.options = {
            "args": {"linger": 0.3},
            "REDIS_URL": relay.url,
            "DIST_WORKER_TIMEOUT": TIMEOUT,
        }
        self.workers = fleet.start_many(workers, "unfiltered", **self.options)

    def kill(self):
        victim = self.random.randrange(len(self.workers))
        self.workers[victim].kill()
        self.workers[victim] = self.fleet.start("unfiltered", **self.options)
        self.workers[victim].wait_for_log(JOINED)

    def freeze(self):
        victim = self.random.choice(self.workers)
        victim.signal(signal.SIGSTOP)
        time.sleep(self.random.uniform(0.2, 2) * TIMEOUT)
        victim.signal(signal.SIGCONT)

    def restart(self):
        self.fleet.redis.kill()
        time.sleep(self.random.uniform(0, 1.5) * TIMEOUT)
        self.fleet.redis.start()

    def cut(self):
        self.relay.cut()

    def swallow(self):
        self.relay.swallow_replies(self.random.randint(1, 5))


def run_chaos(directory, pages, workers, faults, seed):
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(f"{directory}/redis", "--appendonly", "yes"))
        site = stack.enter_context(Site(awkward_site(pages)))
        fleet = stack.enter_context(Fleet(directory, redis, site))
        chaos = Chaos(fleet, stack.enter_context(Relay(redis.port)), workers, seed)
        plan = [FAULTS[number % len(FAULTS)] for number in range(faults)]
        chaos.random.shuffle(plan)
        for number, fault in enumerate(plan, 1):
            due = pages * number // (faults + 1)
            wait_for(lambda due=due: len(site.log) >= due, 120)
            # Keeps the crawl from running past the remaining faults while this one lasts.
            if len(site.log) > due + pages // (faults + 1):
                site.open.clear()
            getattr(chaos, fault)()
            site.open.set()
        fleet.expect("finished", *chaos.workers, timeout=600)

        expected = {(f"/{number}", part) for number in range(pages) for part in (1, 2)}
        stored = Counter((item["path"], item["part"]) for item in fleet.stored_items("unfiltered"))
        fetched = Counter(hit.path for hit in site.log if hit.status == 200)
        return Outcome(
            faults=Counter(plan),
            pages_missing=pages - len(fetched),
            items_missing=len(expected - set(stored)),
            items_doubled=stored.total() - len(stored),
            feed_items_missing=len(expected - {(i["path"], i["part"]) for i in fleet.items()}),
            refetches=fetched.total() - len(fetched),
            failed=fleet.status("unfiltered").failed,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"pages": 20_000, "workers": 4, "faults": 60, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    with tempfile.TemporaryDirectory() as directory:
        outcome = run_chaos(directory, **vars(parser.parse_args()))
    print(outcome)
    lost = outcome.pages_missing + outcome.items_missing + outcome.feed_items_missing
    raise SystemExit(bool(lost or outcome.items_doubled))


if __name__ == "__main__":
    main()
