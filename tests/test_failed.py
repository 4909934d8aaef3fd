"""The failed list, and the verbs that read and empty it."""

import json
import signal
import threading
from collections import Counter
from urllib.parse import urlsplit

from tests.support.judge import each_once, paths
from tests.support.site import Page, links, tree
from tests.support.waiting import wait_for


def test_failures_are_listed_with_their_reasons_and_can_be_retried(fleet, site):
    def route(hit):
        if hit.path == "/hangup":
            return None
        return Page(status=int(hit.path[1:])) if hit.path[1:].isdigit() else links()

    site.route = route
    fleet.redis.client.lpush("failing:start_urls", "not a url", "x" * (2**20 + 1))
    (worker,) = fleet.crawl(1, "failing")
    assert "Failed requests: 10." in worker.log

    listed = fleet.command("dist", "failed", "failing", "--json").stdout
    failures = {
        f["url"].partition(f":{site.port}")[2] or f["url"][:9]: f for f in json.loads(listed)
    }
    assert {target: failure["reason"] for target, failure in failures.items()} == {
        "/500": "download",
        "/500?secret": "download",
        "/500?passed-on": "download",
        "/hangup": "download",
        "/bad-slot": "download",
        "/404?errback": "callback",
        "/callback": "callback",
        "/pipeline": "pipeline",
        "not a url": "bad_seed",
        "xxxxxxxxx": "bad_seed",
    }
    assert failures["/500"]["error"] == "HTTP 500"
    assert failures["/pipeline"]["error"] == "ValueError: no room"
    table = fleet.command("dist", "failed", "failing").stdout
    assert "[bold]red" in table
    assert "\x1b" not in table
    assert "hunter2" not in table + listed

    site.route = lambda hit: links()
    site.take_log()
    for filters, count in (
        (["--reason", "download", "--match", "500"], 3),
        (["--match", "Key"], 1),
    ):
        assert (
            f"Queued again: {count}." in fleet.command("dist", "retry", "failing", *filters).stdout
        )
    fleet.crawl(1, "failing", env={"MENDED": "1"})
    # Older versions of Scrapy cannot fetch a URL with a password in it.
    secret = site.counts()["/500?secret"]
    assert site.counts() == Counter(
        ["/500", "/500?passed-on", "/callback", *["/500?secret"] * secret]
    )
    assert fleet.status("failing").failed == 7 - secret


def test_a_crawl_spider_without_an_errback_has_not_handled_a_failure(fleet, site):
    site.route = lambda hit: (
        links("/500", "/404") if hit.path == "/0" else Page(status=int(hit.path[1:]))
    )
    for runs in (1, 2):  # A new run keeps the list.
        fleet.crawl(1, "ruled")
        assert [urlsplit(each.url).path for each in fleet.failures("ruled")] == ["/500"] * runs


def test_only_the_request_that_kills_workers_is_set_aside(fleet, site):
    site.route = tree(60, fan=12, delay=0.05)
    deaths = 0
    while (worker := fleet.start("poisoned", DIST_WORKER_TIMEOUT=1)).wait() == 9:
        deaths += 1
        assert deaths <= 4
    fleet.expect("finished", worker)
    (failure,) = json.loads(fleet.command("dist", "failed", "poisoned", "--json").stdout)
    assert (failure["reason"], failure["url"]) == ("killed_workers", f"{site.url}/3")
    unreachable = {"/3", *(f"/{number}" for number in range(37, 49))}
    assert set(paths(fleet.items())) == set(each_once(60)) - unreachable


def test_a_request_whose_callback_is_gone_is_set_aside(fleet, site):
    leaving = threading.Event()
    site.route = lambda hit: links(until=leaving)
    old = fleet.start("renamed", env={"OLD_CODE": "1"})
    fleet.wait_for_hits(1)
    old.signal(signal.SIGTERM)
    wait_for(lambda: "Closing spider" in old.log)
    leaving.set()
    fleet.expect("shutdown", old)
    fleet.crawl(1, "renamed")
    (failure,) = fleet.failures("renamed")
    assert (failure.reason, failure.error) == ("undecodable", "the spider has no method 'old'")
    assert paths(fleet.items()) == {"/new": 1}
