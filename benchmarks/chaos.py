"""A crawl under seeded faults. The web server and the stored items are the judges."""

import argparse
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

from tests.support.cluster import Cluster
from tests.support.fleet import JOINED, Fleet
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay
from tests.support.site import Page, Site, tree
from tests.support.waiting import wait_for

TIMEOUT = 2
CLUSTER_HOSTS = 64


@dataclass
class Outcome:
    faults: Counter
    pages_missing: int
    items_missing: int
    items_doubled: int
    feed_items_missing: int
    refetches: int
    failed: int


def awkward_route(site, pages, hosts):
    """A tree in which some pages redirect and some fail at first."""
    route = tree(pages, delay=0.02, href=lambda n: f"{site.host_url(1 + n % hosts)}/{n}")
    failed_once = set()

    def awkward(hit):
        number = int(hit.path[1:])
        if number % 7 == 3 and not hit.query:
            return Page(status=302, headers=[("Location", f"{hit.path}?moved=1")])
        if number % 11 == 5 and number not in failed_once:
            failed_once.add(number)
            return Page(status=503)
        return route(hit)

    return awkward


def held_back(route, site, stretch, over):
    """Lets the crawl go only `stretch` pages past a fault that is not over, so it outlasts all."""

    def held(hit):
        page, passed = route(hit), over[: max(0, len(site.log) // stretch - 1)]
        page.until = passed[-1] if passed else None
        return page

    return held


class Chaos:
    def __init__(self, fleet, workers, seed):
        self.fleet, self.redis, self.random = fleet, fleet.redis, random.Random(seed)
        self.options = {"args": {"linger": 0.3}, "DIST_WORKER_TIMEOUT": TIMEOUT}
        self.workers = fleet.start_many(workers, "unfiltered", **self.options)

    def kill(self):
        victim = self.random.randrange(len(self.workers))
        self.workers[victim].kill()
        self.workers[victim] = self.fleet.start("unfiltered", **self.options)
        self.workers[victim].wait_for_log(JOINED)

    def freeze(self):
        self._stall(self.random.choice(self.workers).popen, 2 * TIMEOUT)

    def _stall(self, process, longest):
        process.send_signal(signal.SIGSTOP)
        time.sleep(self.random.uniform(0.1, 1) * longest)
        process.send_signal(signal.SIGCONT)


class ServerChaos(Chaos):
    FAULTS = ("kill", "freeze", "restart", "cut", "swallow")

    def __init__(self, fleet, relay, workers, seed):
        self.relay, fleet.settings["REDIS_URL"] = relay, relay.url
        super().__init__(fleet, workers, seed)

    def restart(self):
        self.redis.kill()
        time.sleep(self.random.uniform(0, 1.5) * TIMEOUT)
        self.redis.start()

    def cut(self):
        self.relay.cut()

    def swallow(self):
        self.relay.swallow_replies(self.random.randint(1, 5))


class ClusterChaos(Chaos):
    FAULTS = ("kill", "freeze", "kill_primary", "freeze_primary", "reshard", "cut")

    def kill_primary(self):
        victim = self.random.choice(self.redis.primaries)
        victim.kill()
        wait_for(lambda: len(self.redis.primaries) == 3, what="a replica to take over")
        victim.start()
        self.redis.wait_until_whole()

    def freeze_primary(self):
        """Its replica may take over meanwhile. It then wakes as a primary that is out of date."""
        self._stall(self.random.choice(self.redis.primaries).process, 6)
        self.redis.wait_until_whole()

    def reshard(self):
        store = self.fleet.store("unfiltered")
        keys = [place.keys["meta"] for place in store.places]
        key = self.random.choice([*keys, store.keys.items, store.keys.stats])
        others = [node for node in self.redis.primaries if node is not self.redis.owner(key)]
        self.redis.move(key, self.random.choice(others))

    def cut(self):
        self.random.choice(self.redis.primaries).client.client_kill_filter(_type="normal")


def run_chaos(directory, pages, workers, faults, seed, cluster=False):
    with ExitStack() as stack:
        if cluster:
            redis = Cluster(f"{directory}/redis", replicas=True)
        else:
            redis = RedisServer(f"{directory}/redis", "--appendonly", "yes")
        stack.enter_context(redis)
        hosts = CLUSTER_HOSTS if cluster else 1
        site = stack.enter_context(Site(hosts=hosts))
        stretch, over = pages // (faults + 1), [threading.Event() for _ in range(faults)]
        site.route = held_back(awkward_route(site, pages, hosts), site, stretch, over)
        fleet = stack.enter_context(Fleet(directory, redis, site))
        if cluster:
            chaos = ClusterChaos(fleet, workers, seed)
        else:
            chaos = ServerChaos(fleet, stack.enter_context(Relay(redis.port)), workers, seed)
        plan = [chaos.FAULTS[number % len(chaos.FAULTS)] for number in range(faults)]
        chaos.random.shuffle(plan)
        for number, fault in enumerate(plan):
            wait_for(lambda due=stretch * (number + 1): len(site.log) >= due, 120)
            getattr(chaos, fault)()
            over[number].set()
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
    parser.add_argument("--cluster", action="store_true", help="3 primaries, each with a replica")
    with tempfile.TemporaryDirectory() as directory:
        outcome = run_chaos(directory, **vars(parser.parse_args()))
    print(outcome)
    lost = outcome.pages_missing + outcome.items_missing + outcome.feed_items_missing
    raise SystemExit(bool(lost or outcome.items_doubled))


if __name__ == "__main__":
    main()
