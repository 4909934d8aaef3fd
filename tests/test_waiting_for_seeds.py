"""Seeds pushed to Redis, and a fleet that waits for them."""

import signal
import threading
import time

from tests.support.judge import paths
from tests.support.site import links, tree
from tests.support.waiting import wait_for


def push(fleet, spider, *targets):
    fleet.redis.client.lpush(f"{spider}:start_urls", *(fleet.site.url + t for t in targets))


def test_an_idle_fleet_is_quiet_wakes_for_seeds_and_ends_when_the_last_worker_leaves(fleet, site):
    site.route = lambda hit: links()
    workers = fleet.start_many(2, "seeded")
    for number in range(3):
        fleet.wait_until_idle("seeded", workers=2)
        push(fleet, "seeded", f"/{number}")
        fleet.wait_for_hits(number + 1)
    wait_for(lambda: fleet.status("seeded").stats.get("item_scraped_count") == 3)

    def commands():
        return fleet.redis.client.info("stats")["total_commands_processed"]

    def per_second(seconds=6):
        before = commands()
        time.sleep(seconds)  # The time over which they are counted, those inside scripts included.
        return (commands() - before) / seconds / len(workers)

    # The first count may include what the last page led to.
    assert per_second() <= 5 or per_second() <= 5

    for worker, state in zip(workers, ["idle", "closed"], strict=True):
        worker.signal(signal.SIGTERM)
        fleet.expect("shutdown", worker)
        assert fleet.status("seeded").state == state
    assert site.counts() == {"/0": 1, "/1": 1, "/2": 1}


def test_a_seed_overtakes_the_queue_of_a_busy_fleet(fleet, site):
    site.route = tree(100_000, fan=20, delay=0.05)
    fleet.start("tree")
    fleet.wait_for_hits(50)
    before = len(site.log)
    push(fleet, "tree", "/urgent")
    wait_for(lambda: "/urgent" in site.counts())
    assert [hit.path for hit in site.log].index("/urgent") - before < 60


def test_seeds_are_drawn_as_capacity_frees_and_survive_a_kill(fleet, site):
    stuck = threading.Event()
    site.route = lambda hit: links(until=stuck if int(hit.path[1:]) % 100 == 99 else None)
    push(fleet, "unseeded", *(f"/{number}" for number in range(400)))
    first = fleet.start("unseeded", CONCURRENT_REQUESTS=3, DIST_WORKER_TIMEOUT=2)
    # The stuck seeds take its slots one by one, and hold up none of their neighbours till then.
    wait_for(lambda: "/199" in site.counts())
    assert fleet.status("unseeded").seeds > 0
    first.kill()
    stuck.set()
    fleet.crawl(1, "unseeded")
    assert set(paths(fleet.items())) == {f"/{number}" for number in range(400)}


def test_a_new_run_keeps_the_seeds_that_the_last_one_did_not_fetch(fleet, site):
    site.route = lambda hit: links()
    push(fleet, "unseeded", *(f"/{number}" for number in range(300)))
    fleet.crawl(1, "unseeded", reason="closespider_pagecount", CLOSESPIDER_PAGECOUNT=20)
    fleet.crawl(1, "unseeded")
    assert site.counts() == {f"/{number}": 1 for number in range(300)}


def test_a_spider_with_nothing_to_do_says_how_to_make_it_wait(fleet):
    (worker,) = fleet.crawl(1, "unseeded")
    assert all(word in worker.log for word in ("RedisSpider", "redis_key", "DIST_KEEP_ALIVE"))


def test_the_idle_time_limit_counts_the_idleness_of_the_fleet(fleet, site):
    site.route = lambda hit: links("/1", delay=4) if hit.path == "/0" else links()
    workers = fleet.start_many(2, "tree", DIST_KEEP_ALIVE=True, MAX_IDLE_TIME_BEFORE_CLOSE=1)
    wait_for(lambda: not all(worker.running for worker in workers))
    assert time.monotonic() - site.log[1].end >= 1
    fleet.expect("finished", *workers)
