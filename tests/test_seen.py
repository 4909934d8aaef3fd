"""DIST_SEEN, DIST_SEEN_TTL and `scrapy dist forget`, on real workers."""

import threading

import pytest
from scrapy.settings import Settings

from scrapy_dist.config import read_config
from scrapy_dist.errors import DistError
from scrapy_dist.store.seen import read_seen
from tests.support.judge import each_once
from tests.support.site import links, tree
from tests.support.waiting import wait_for

STANDALONE = {"env": {"PLAIN": "1"}, "DUPEFILTER_CLASS": "scrapy_dist.dupefilter.RFPDupeFilter"}
OWN_FILTER = {"DUPEFILTER_CLASS": "tests.project.seen.SiteFilter"}


def chain(site):
    """/0, /1 and so on without end, each linking to /a and /b. Returns the event that ends it."""
    end = threading.Event()

    def route(hit):
        if end.is_set() or not hit.path[1:].isdigit():
            return links()
        return links(f"/{int(hit.path[1:]) + 1}", "/a", "/b", delay=0.03)

    site.route = route
    return end


def go_on(fleet, pages=10):
    fleet.wait_for_hits(len(fleet.site.log) + pages)


def test_a_bloom_crawl_fetches_each_page_once_and_refuses_other_settings(fleet, site):
    site.route = tree(200, delay=0.01)
    terms = {"DIST_SEEN": "bloom", "SCHEDULER_PERSIST": True}
    fleet.crawl(2, "tree", **terms)
    assert site.counts() == each_once(200)
    state = read_seen(fleet.store("tree"))
    assert (state.kind, state.count, fleet.status("tree").seen) == ("bloom", 199, 199)
    assert 0 < state.miss_rate < 1e-6

    site.take_log()
    refused = fleet.start("tree", SCHEDULER_PERSIST=True, DIST_SEEN_TTL=3600)
    assert refused.wait() != 0
    assert (
        "has DIST_SEEN = 'bloom' with no DIST_SEEN_TTL, and this process has"
        " DIST_SEEN = 'exact' with DIST_SEEN_TTL = 3600."
    ) in refused.log

    urls = [f"{site.url}/2", f"{site.url}/2#part", f"{site.url}/never"]
    forgotten = fleet.command("dist", "forget", "tree", *urls)
    assert (forgotten.returncode, forgotten.stdout) == (0, "Forgotten: 1.\n")
    assert forgotten.stderr == f"Not in the seen-set: {site.url}/never\n"
    fleet.crawl(1, "tree", **terms)
    assert site.counts() == {"/0": 1, "/2": 1}


@pytest.mark.parametrize(
    "options",
    [{}, {"DIST_SEEN": "bloom", "DIST_PARTITIONS": 3}, STANDALONE],
    ids=["exact", "bloom-spread", "standalone"],
)
def test_a_url_is_fetched_again_after_the_ttl_and_not_sooner(fleet, site, options):
    end = chain(site)
    (worker,) = fleet.start_many(1, "tree", DIST_SEEN_TTL=1, **options)
    wait_for(lambda: site.counts()["/a"] >= 3)
    end.set()
    fleet.expect("finished", worker)
    # The TTL counts from when it was queued, which was first after /0 had been answered.
    fetches = [hit.start for hit in site.log if hit.path == "/a"]
    queued_after = next(hit.end for hit in site.log if hit.path == "/0")
    assert all(at >= queued_after + number for number, at in enumerate(fetches))


def test_an_idle_crawl_frees_what_has_expired(fleet, site):
    site.route = tree(30)
    terms = {"DIST_SEEN": "bloom", "DIST_SEEN_TTL": 1, "DIST_PARTITIONS": 3}
    fleet.start("tree", DIST_KEEP_ALIVE=True, **terms)
    client = fleet.redis.client
    wait_for(lambda: any(client.scan_iter("*:seen:*")))
    wait_for(lambda: not any(client.scan_iter("*:seen:*")))
    assert site.counts()["/0"] == 1  # A start request comes once in a run.


@pytest.mark.parametrize(
    ("options", "arguments", "url"),
    [
        ({}, [], "/a"),
        ({"DIST_PARTITIONS": 5, "DIST_SEEN": "bloom"}, [], "/a"),
        ({"args": {"realm": "uk"}, **OWN_FILTER}, ["-a", "realm=uk"], "/a?session=1"),
        (STANDALONE, [], "/a"),
    ],
    ids=["default", "bloom-spread", "own-filter", "standalone"],
)
def test_forget_reaches_the_caches_of_live_workers(fleet, site, options, arguments, url):
    end = chain(site)
    workers = fleet.start_many(1 if options else 2, "tree", **options)
    go_on(fleet)
    assert site.counts()["/a"] == 1
    settings = OWN_FILTER if arguments else {}
    result = fleet.command("dist", "forget", "tree", site.url + url, *arguments, **settings)
    assert result.stdout == "Forgotten: 1.\n", result.stderr
    wait_for(lambda: site.counts()["/a"] == 2)
    go_on(fleet)
    end.set()
    fleet.expect("finished", *workers)
    assert (site.counts()["/a"], site.counts()["/b"]) == (2, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tre", "http://127.0.0.1/"], "Did you mean tree?"),
        (["tree", "http://127.0.0.1/", "books.html"], "Missing scheme"),
        (
            [
                "tree",
                "http://127.0.0.1/",
                "-s",
                "DUPEFILTER_CLASS=scrapy.dupefilters.BaseDupeFilter",
            ],
            "does not use the seen-set",
        ),
        (
            ["tree", "http://127.0.0.1/", "-s", "DUPEFILTER_CLASS=tests.project.seen.SiteFilter"],
            "realm",
        ),
    ],
)
def test_forget_names_what_is_wrong(fleet, arguments, message):
    result = fleet.command("dist", "forget", *arguments)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert fleet.redis.client.dbsize() == 0


@pytest.mark.parametrize("ttl", [-1, 0.5, "a day", "inf", "nan", True])
def test_a_bad_ttl_is_refused(ttl):
    with pytest.raises(DistError, match="DIST_SEEN_TTL must be"):
        read_config(Settings({"DIST_SEEN_TTL": ttl}), "books")
