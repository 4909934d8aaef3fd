"""Each spider runs under plain Scrapy and then on a fleet. The results must be the same."""

import re
from collections import Counter

import pytest

from tests.support.judge import bag, paths, shares
from tests.support.site import Page, links, tree

COMPONENTS = "tests.project.components"


def varied_site(site):
    pages = tree(60, delay=0.01)
    urls = "".join(f"<url><loc>{site.url}/{number}</loc></url>" for number in range(30))
    namespace = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
    documents = {
        "/robots.txt": f"User-agent: *\nDisallow: /denied\nSitemap: {site.url}/sitemap.xml",
        "/sitemap.xml": f"<urlset {namespace}>{urls}</urlset>",
        "/feed.xml": f"<feed>{''.join(f'<item>/{number}</item>' for number in range(9))}</feed>",
        "/feed.csv": "a,b\n1,2\n3,4\n",
    }

    def route(hit):
        path = hit.path
        if path in documents:
            return Page(documents[path], type="text/xml" if "xml" in path else "text/plain")
        if path.startswith("/redirect/"):
            target = "/redirect/1" if path == "/redirect/3" else f"/target/{path[-1]}"
            return Page(status=302, headers=[("Location", target)])
        if path.startswith("/flaky"):
            return links() if site.counts()[path] == 3 else Page(status=503)
        if path in ("/404", "/500"):
            return Page(status=int(path[1:]))
        if path == "/hangup":
            return None
        return pages(hit) if path[1:].isdigit() else links()

    return route


def requests_in(log, headers=False):
    def seen(hit):
        sent = [each for each in hit.headers if headers and each[0] != "user-agent"]
        return [hit.method, hit.target, hit.body.hex(), sorted(sent)]

    # Each worker reads robots.txt for itself. Twisted may repeat a request that was hung up on.
    return bag(seen(hit) for hit in log if hit.path not in ("/robots.txt", "/hangup"))


def compare(fleet, spider, workers=2, headers=False, **options):
    fleet.site.route = varied_site(fleet.site)
    plain = fleet.start(spider, "-o", "plain.jl", env={"PLAIN": "1"}, **options)
    plain.wait()
    plain_log = fleet.site.take_log()
    processes = fleet.crawl(workers, spider, reason=plain.reason, **options)
    assert requests_in(fleet.site.log, headers) == requests_in(plain_log, headers)
    assert bag(fleet.items()) == bag(fleet.read("plain.jl"))
    assert fleet.items(), plain.log
    return processes


def test_every_field_and_kind_of_request(fleet):
    workers = compare(fleet, "fields", headers=True)
    assert fleet.site.counts()["/same"] == 1000
    assert sum("error" in item for item in fleet.items()) == 4
    assert not any("cannot go to another worker" in worker.log for worker in workers)
    assert not fleet.failures("fields")


def test_local_requests(fleet):
    workers = compare(fleet, "local", workers=3)
    assert len(fleet.items()) == 61
    assert max(worker.log.count("cannot go to another worker") for worker in workers) == 1
    assert any("its callback is not a method of the spider" in worker.log for worker in workers)
    assert fleet.status("local").seen == 59


def test_async_callbacks_media_robots_depth_and_output_of_start(fleet):
    compare(fleet, "asynchronous", workers=3)
    assert fleet.site.counts()["/repeated"] == 3
    assert paths(fleet.items())["from start"] == 2


def test_requests_from_signal_handlers_and_further_phases(fleet):
    compare(fleet, "phases", workers=3)
    order = [hit.path for hit in fleet.site.log]
    assert Counter(order[-4:]) == {"/phase/a": 2, "/phase/b": 1, "/phase/c": 1}


@pytest.mark.parametrize("spider", ["sitemap", "xml_feed", "csv_feed", "failing_start", "timer"])
def test_other_spiders(fleet, spider):
    compare(fleet, spider)


def test_a_custom_fingerprinter(fleet):
    compare(fleet, "languages", REQUEST_FINGERPRINTER_CLASS=f"{COMPONENTS}.HeaderFingerprinter")
    assert fleet.site.counts() == {"/0": 1, "/page": 2}


def test_no_filter(fleet):
    compare(fleet, "tree", DUPEFILTER_CLASS="scrapy.dupefilters.BaseDupeFilter", DEPTH_LIMIT=2)
    assert fleet.site.counts()["/1"] > 5


def test_a_foreign_filter_is_called_and_warned_of_once(fleet):
    workers = compare(fleet, "tree", DUPEFILTER_CLASS=f"{COMPONENTS}.OddsAreSeen")
    assert [worker.log.count("OddsAreSeen is not") for worker in workers] == [1, 1]


def test_a_subclass_of_our_filter_can_veto(fleet, site):
    site.route = tree(9)
    fleet.crawl(2, "tree", DUPEFILTER_CLASS=f"{COMPONENTS}.VetoingFilter")
    assert site.counts() == {f"/{number}": 1 for number in (0, 1, 3, 4, 5, 6, 7, 8)}


def test_cookies_follow_children_to_any_worker(fleet, site):
    def route(hit):
        if hit.path == "/login":
            user = hit.query.get("user") or hit.body.decode().removeprefix("user=")
            cookies = [
                f"session={user}",
                "old=1",
                "stale=1; Max-Age=0",
                "far=1; Max-Age=9" + "9" * 30,
            ]
            headers = [("Location", "/home"), *(("Set-Cookie", each) for each in cookies)]
            return Page(status=302, headers=headers)
        if hit.path == "/logout":
            expired = ["session=; Max-Age=0", "old=; Expires=Thu, 01 Jan 1970 00:00:00 GMT"]
            return Page(headers=[("Set-Cookie", each) for each in expired])
        if hit.path == "/home":
            return Page(headers=[("Set-Cookie", "old=2")])
        return Page(hit.header("cookie"), delay=0.02)

    site.route = route
    _, plain_items = fleet.plain("members")
    fleet.crawl(3, "members")
    assert bag(fleet.items()) == bag(plain_items)
    assert Counter(item["cookies"] for item in plain_items) == {
        "session=a; old=2; far=1": 25,
        "session=bob; old=2; far=1": 25,
        "far=1": 50,
        "": 50,
    }
    assert len(shares([hit for hit in site.log if "/in/" in hit.path])) > 1


def test_shortcuts_leave_the_stats_as_they_were(fleet, site):
    site.route = tree(40)
    plain = fleet.start("tree", env={"PLAIN": "1"})
    fleet.expect("finished", plain)
    fleet.crawl(1, "tree")
    totals = fleet.status("tree").stats
    for name in ("dupefilter/filtered", "request_depth_max", "scheduler/enqueued"):
        assert totals[name] == int(re.search(rf"'{name}': (\d+)", plain.log)[1])
