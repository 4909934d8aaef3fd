"""A scrapy-redis project, with the package's name replaced."""

import json
import time
from collections import Counter

import pytest
from redis import Redis
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.settings import Settings

from scrapy_dist import connection, defaults, queue
from scrapy_dist.config import read_config
from scrapy_dist.dupefilter import RFPDupeFilter
from scrapy_dist.errors import DistError
from scrapy_dist.spiders import RedisSpider
from scrapy_dist.store.entry import Order
from scrapy_dist.utils import bytes_to_str, convert_bytes_to_str, is_dict
from scrapy_dist.worker.intake import queue_orders
from tests.support.judge import each_once
from tests.support.renaming import Shop
from tests.support.site import links, tree


def catalogue(hit):
    if hit.path == "/start":
        return links("/a", "/b", "/never")
    if hit.path in ("/a", "/b"):
        return links(f"/c?sid={hit.path[1:]}", "/always", "/a")
    return links()


def take_results(shop):
    """What the site saw, and all that the project wrote. Leaves Redis empty."""
    log = shop.fleet.site.take_log()
    hits = Counter((hit.method, hit.target.partition("?sid")[0], hit.body) for hit in log)
    written = {}
    for client in (shop.client, Redis(port=shop.fleet.redis.port, db=3)):
        for key in client.scan_iter():
            name = f"{connection.address(client)[-1]} {key.decode()}"
            if key == b"count":
                written[name] = client.get(key)
            elif not key.startswith(b"dist:") and not key.endswith(b":dupefilter"):
                written[name] = client.sort(key, alpha=True)
    shop.client.flushall()
    return hits, written


def test_a_renamed_project_gives_the_same_pages_and_items(fleet, site):
    site.route = catalogue
    shop = Shop(fleet)
    seeds = [
        f"{site.url}/start",
        json.dumps({"url": f"{site.url}/query", "meta": {"job": 7}, "q": "two words"}),
        json.dumps({"url": f"{site.url}/form", "method": "post", "user": "é"}),
    ]
    words = [word.encode("gbk") for word in ("书", "skip")]

    def run(count):
        shop.client.rpush("seeds:catalogue", *seeds)
        shop.client.sadd("search:start_urls", *words)
        names = ["catalogue"] * count + ["search"]
        site.open.clear()
        workers = [fleet.start(name, "-L", "INFO") for name in names]
        for worker in workers:
            worker.wait_for_log("Spider opened")
        site.open.set()
        fleet.expect("finished", *workers)
        return workers

    run(1)
    hits, written = take_results(shop)
    assert hits["GET", "/always", b""] == 2
    assert hits["POST", "/form", b"user=%C3%A9"] == hits["GET", "/find/%E4%B9%A6/1", b""] == 1
    assert len(written["2 out:catalogue"]) == len(written["3 catalogue:items"]) == 8

    shop.use("scrapy_dist")
    workers = run(2)
    assert take_results(shop) == (hits, written)
    assert workers[0].log.count("SCHEDULER_SERIALIZER has no use") == 1
    assert not any("ERROR" in worker.log or "migrate" in worker.log for worker in workers)


def test_a_set_that_a_filter_keeps_itself_is_emptied_for_a_new_run(fleet, site):
    site.route = lambda hit: links()
    shop = Shop(fleet)
    shop.use("scrapy_dist")
    for runs in (1, 2):
        assert fleet.command("dist", "seed", "search", "--raw", "书").returncode == 0
        (worker,) = shop.crawl("search", MAX_IDLE_TIME_BEFORE_CLOSE=0.1)
        pages = ["/find/%E4%B9%A6/0", "/find/%E4%B9%A6/1", "/find/about"]
        assert site.counts() == dict.fromkeys(pages, runs)
    assert worker.log.count("alone decides") == 1


def test_scrapy_rediss_own_spider_runs_on_our_scheduler(fleet, site):
    site.route = lambda hit: links()
    shop = Shop(fleet)
    shop.use("scrapy_dist", but=["spiders.py"])
    seeds = [json.dumps({"url": f"{site.url}/{number}"}) for number in range(40)]
    bad = json.dumps({"url": f"{site.url}/bad", "meta": {"body_file": "written"}})
    shop.client.rpush("seeds:catalogue", "no URL", bad, *seeds)
    workers = shop.crawl(
        "catalogue",
        count=2,
        STATS_CLASS="scrapy_dist.stats.RedisStatsCollector",
        STATS_KEY="totals:%(spider)s",
    )
    assert site.counts() == each_once(40)
    assert sum(worker.log.count("Bad seed") for worker in workers) == 2
    assert shop.client.hgetall("totals:catalogue")[b"item_scraped_count"] == b"40"


def test_a_redis_spider_needs_no_scheduler_setting_and_idle_signals_keep_coming(fleet, site):
    shop = Shop(fleet)
    shop.use("scrapy_dist")
    settings = fleet.directory / "shop/settings.py"
    settings.write_text(settings.read_text().replace("\nSCHEDULER = ", "\nUNUSED = "))
    worker = fleet.start(
        "catalogue",
        *("-L", "INFO"),
        EXTENSIONS={"shop.parts.CloseWhenIdle": 1},
        MAX_IDLE_TIME_BEFORE_CLOSE=0,
    )
    worker.wait_for_log("starts a new run")
    began = time.monotonic()
    fleet.expect("long idle", worker)
    assert time.monotonic() - began > 3  # They are counted as a clock, so must not come in bursts.


def test_custom_keys_keep_crawls_apart_or_share_a_filter(fleet, site):
    site.route = tree(20)
    one = {"SCHEDULER_QUEUE_KEY": "one:%(spider)s", "SCHEDULER_DUPEFILTER_KEY": "one:seen"}
    two = {"SCHEDULER_QUEUE_KEY": "two:%(spider)s", "SCHEDULER_DUPEFILTER_KEY": "two:seen"}
    site.open.clear()
    workers = [fleet.start("tree", SCHEDULER_PERSIST=True, **keys) for keys in (one, two)]
    fleet.wait_for_hits(2)
    site.open.set()
    fleet.expect("finished", *workers)
    assert site.counts() == each_once(20) + each_once(20)

    # Another spider, which does not persist, must not empty a set that another wants kept.
    site.take_log()
    site.route = lambda hit: links("/1", "/19", "/20")
    fleet.crawl(1, "counting", SCHEDULER_DUPEFILTER_KEY="one:seen")
    assert site.counts() == {"/0": 1, "/20": 1}
    assert fleet.status("tree", **one).seen == 20
    site.take_log()
    fleet.crawl(1, "counting", SCHEDULER_DUPEFILTER_KEY="one:seen", SCHEDULER_FLUSH_ON_START=True)
    assert len(site.log) == 4


def test_keys_at_their_usual_values_change_nothing():
    usual = {
        "SCHEDULER_QUEUE_KEY": "%(spider)s:requests",
        "SCHEDULER_DUPEFILTER_KEY": "a:dupefilter",
    }
    plain = read_config(Settings(), "a").keys
    assert read_config(Settings(usual), "a").keys == plain
    lane = read_config(Settings({"SCHEDULER_QUEUE_KEY": "lane"}), "a").keys
    assert (lane["seen"] == plain["seen"], lane["queue"] == plain["queue"]) == (True, False)


@pytest.mark.parametrize(
    ("given", "orders"),
    [
        ("scrapy_dist.queue.FifoQueue", (Order.FIFO, Order.FIFO)),
        ("scrapy_redis.queue.SpiderQueue", (Order.FIFO, Order.FIFO)),
        (type("Own", (queue.SpiderStack,), {}), (Order.LIFO, Order.LIFO)),
        (defaults.SCHEDULER_QUEUE_CLASS, (Order.LIFO, Order.START_FIFO)),
    ],
)
def test_the_queue_class_chooses_the_order(given, orders):
    assert queue_orders(Settings({"SCHEDULER_QUEUE_CLASS": given})) == orders


@pytest.mark.parametrize(
    "name", ["SCHEDULER_QUEUE_CLASS", "SCHEDULER_QUEUE_KEY", "REDIS_ENCODING", "REDIS_ITEMS_KEY"]
)
def test_a_bad_value_is_named(name):
    with pytest.raises(DistError, match=name):
        read_config(Settings({name: "no.such %(thing)s"}), "a")


def test_a_spider_may_skip_its_parents_constructor():
    class Bare(RedisSpider):
        name = "bare"

        def __init__(self):
            pass

    spider = Bare.from_crawler(Crawler(Bare, Settings({"DIST_JOB": "j"})))
    assert (spider.start_urls, spider.redis_key) == ([], "bare:j:start_urls")


def test_a_projects_own_dist_settings_are_no_misspellings():
    names = ["DIST_DIR", "DIST_SEED", "DIST_JOB_ID", "DIST_SEEN_TTL", "DIST_KEEP_ALIVE"]
    assert read_config(Settings(dict.fromkeys([*names, "DIST_KEEPALIVE"], 1)), "a").keep_alive


def test_clients_and_helpers_work_outside_a_crawl(redis):
    settings = Settings(
        {
            "REDIS_URL": "",
            "REDIS_HOST": "127.0.0.1",
            "REDIS_PORT": str(redis.port),
            "REDIS_ENCODING": "gbk",
            "REDIS_DECODE_RESPONSES": True,
        }
    )
    connection.from_settings(settings).set("word", "书")
    assert connection.get_redis_from_settings(settings).get("word") == "书"
    assert bytes_to_str(connection.get_redis(url=redis.url).get("word"), "gbk") == "书"
    assert convert_bytes_to_str({b"a": (b"b", 1)}) == {"a": ("b", 1)}
    assert [is_dict(text) for text in ("{}", "1", "http://a")] == [True, False, False]
    by_hand, request = RFPDupeFilter(redis.client, "mine"), Request("http://a/")
    assert [by_hand.request_seen(request) for _ in range(2)] == [False, True]
