"""Each shortcut is on when nobody could tell, and steps aside for whoever could."""

import gc
import json
import os

import pytest
from scrapy.spidermiddlewares.referer import RefererMiddleware

from scrapy_dist.worker import collector
from tests.project.watchers import CASES, PAGES
from tests.support.judge import bag
from tests.support.site import Page, links, tree

# It starts no task for a request.
OLD_SCRAPY = hasattr(RefererMiddleware, "request_scheduled")

WATCH_THE_WAY_IN = {
    *("middleware", "stock middleware's subclass", "offsite subclass", "scheduler"),
    *("request_scheduled", "request_dropped", "every signal", "filter's log"),
}
WATCH_FINGERPRINTS = {"fingerprinter", "filter's request_seen", "filter's request_fingerprint"}
NOT_A_PLAIN_GET = {"method", "body", "verbatim_url"}


def run_watchers(fleet, **env):
    program = fleet.python("-m", "tests.project.watchers", env=fleet.settings | env)
    assert program.wait() == 0
    assert program.log.count("Spider closed (finished)") == len(CASES)
    return json.loads((fleet.directory / "watchers.json").read_text())


def column(reports, name):
    return {case: report[name] for case, report in reports.items()}


def cases_with(reports, name, value=PAGES):
    return {case for case, found in column(reports, name).items() if found == value}


def test_only_those_who_would_notice_turn_a_shortcut_off(fleet, site):
    site.route = lambda hit: links()
    plain, plain_requests = run_watchers(fleet, PLAIN="1"), site.counts()
    site.take_log()
    ours = run_watchers(fleet)

    assert site.counts() == plain_requests
    for seen_by_users in ("stats", "watched", "responses heard"):
        assert column(ours, seen_by_users) == column(plain, seen_by_users)
    assert cases_with(ours, "watched") == WATCH_THE_WAY_IN | WATCH_FINGERPRINTS

    assert cases_with(plain, "through middlewares") == set(CASES)
    assert cases_with(ours, "through middlewares") >= set(CASES) - {"nobody"}
    assert ours["nobody"]["through middlewares"] == 0

    assert plain["nobody"]["fingerprinted"] == PAGES
    assert cases_with(ours, "fingerprinted") == WATCH_FINGERPRINTS | NOT_A_PLAIN_GET
    assert ours["nobody"]["fingerprinted"] == 0

    assert cases_with(plain, "dispatches unheard", True) == set(CASES)
    assert cases_with(ours, "dispatches unheard", True) == {"every signal"}

    if os.environ.get("TEST_REACTOR", "none") == "none" and not OLD_SCRAPY:
        assert plain["nobody"]["tasks"] > 1
        assert ours["nobody"]["tasks"] == 1
    assert any(column(ours, "frozen").values())


@pytest.fixture
def untuned_collector():
    before = gc.get_threshold()
    gc.unfreeze()
    gc.set_threshold(700, 10, 10)
    yield
    gc.unfreeze()
    gc.set_threshold(*before)


def collector_state():
    return gc.get_freeze_count() > 0, gc.get_threshold()


@pytest.mark.parametrize("tune", [None, gc.freeze, lambda: gc.set_threshold(50)])
def test_the_collector_is_tuned_for_a_crawl_unless_the_program_did_that(untuned_collector, tune):
    if tune:
        tune()
    before = collector_state()
    collector.freeze()
    assert (collector_state() == before) == bool(tune)
    collector.thaw()
    assert collector_state() == before


def test_the_http_cache_gives_the_same_results_and_is_interchangeable(fleet, site):
    pages = tree(60, delay=0.01)
    odd = {
        "/5": Page(status=302, headers=[("Location", "/6?moved")]),
        "/7": Page(status=404),
        "/8": Page(status=503),
        "/9": links("/9?b=2&a=1", "/9?a=1&b=2#part", "/1"),
    }
    site.route = lambda hit: odd.get(hit.target) or pages(hit)

    def cache(name):
        return {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": fleet.directory / name}

    def entries(name):
        return {path.name for path in (fleet.directory / name).glob("tree/*/*")}

    plain_log, plain_items = fleet.plain("tree", **cache("plain"))
    fleet.crawl(2, "tree", **cache("ours"))
    assert bag(hit.path for hit in site.take_log()) == bag(hit.path for hit in plain_log)
    assert entries("ours") == entries("plain")
    assert len(entries("ours")) == len(plain_log) > 40

    fleet.crawl(1, "tree", "-o", "cached.jl", **cache("plain"))
    assert not site.log
    assert bag(fleet.items()) == bag(fleet.read("cached.jl")) == bag(plain_items)
