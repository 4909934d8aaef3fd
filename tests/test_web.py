"""The dashboard's server, and /metrics."""

import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest

from scrapy_dist.errors import DistError
from scrapy_dist.operations.status import read_report
from scrapy_dist.store.history import Sample, progress_op
from scrapy_dist.store.status import read_status
from scrapy_dist.store.totals import stat_op
from scrapy_dist.web.charts import chart
from scrapy_dist.web.guard import Guard
from scrapy_dist.web.metrics import HELP
from tests.support.actor import Actor, open_store, push
from tests.support.cluster import Cluster
from tests.support.dashboard import TOKEN, serving, start_dashboard
from tests.support.fleet import Fleet
from tests.support.site import Page, tree
from tests.support.waiting import wait_for

VIEW, PAUSE = "/api/view", "/api/pause?crawl=books"


@pytest.fixture
def store(redis):
    return open_store(redis)


@pytest.fixture
def worker(store):
    return Actor(store, name="first", concurrency=200)


@pytest.fixture
def web(store, worker):
    with serving(store) as visitor:
        yield visitor


def test_other_sites_can_neither_read_nor_steer(web, store):
    port = web.url.rpartition(":")[2].strip("/")
    foreign = [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": f"other.example:{port}", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "other.example@127.0.0.1"},
        {"Host": ""},
    ]
    for headers in foreign:
        answers = [
            web.ask(*each, headers) for each in ((VIEW, None), ("/metrics", None), (PAUSE, {}))
        ]
        assert [each.status for each in answers] == [403] * 3, headers
    assert web.ask(PAUSE, "{}", {"Content-Type": "text/plain"}).status == 415
    assert web.ask(PAUSE).status == 404
    assert read_status(store).state == "running"

    for host in ("localhost", "LOCALHOST:8000", "[::1]:8000"):  # As through a tunnel.
        assert web.ask(VIEW, None, {"Host": host, "Origin": f"http://{host}"}).status == 200
    page = web.ask("/", None, {"Sec-Fetch-Site": "cross-site"})  # A link to it works.
    assert page.status == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_a_token_guards_all_but_the_empty_page(store, worker):
    with serving(store, token=TOKEN) as web:
        for offered in ("", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é"):
            for path, body in ((VIEW, None), ("/metrics", None), (PAUSE, {})):
                assert web.ask(path, body, {"Authorization": offered}).status == 401
        assert "books" not in web.ask("/").text
        right = {"Authorization": f"Bearer {TOKEN}", "Host": "crawls.example"}
        assert web.ask(PAUSE, {}, right | {"Origin": "http://other.example"}).status == 403
        assert read_status(store).state == "running"
        assert web.ask(PAUSE, {}, right).status == 200
        assert read_status(store).state == "paused"


def test_only_loopback_goes_without_a_good_token():
    for address in ("0.0.0.0", "::", "192.0.2.1"):
        with pytest.raises(DistError, match="needs a token"):
            Guard(address, "")
        Guard(address, TOKEN)
    for token in ("short", "sixteen or more with spaces", "é" * 20):
        with pytest.raises(DistError, match="16 to 512"):
            Guard("::1", token)


def test_bad_requests_are_explained_and_change_nothing(web, store):
    bodies = ["", "{", "[]", "[" * 4000, b"\xff", {"hots": "a"}, {"host": 1}, {"host": None}]
    assert {web.ask(PAUSE, body).status for body in bodies} == {400}
    assert web.ask(PAUSE, "", {"Content-Length": "9" * 5000}).status == 413
    assert web.ask(PAUSE, "", {"Content-Length": "-1"}).status == 400
    assert web.ask("/api/reset?crawl=books", {}).status == 400
    assert web.ask("/api/pause?crawl=other", {}).status == 404
    assert web.ask("/api/pause", {}).status == 404
    assert web.ask("/../server.py").status == 404
    empty = web.ask(PAUSE, {"host": " "})
    assert (empty.status, "name is empty" in empty.text) == (409, True)
    assert read_status(store).state == "running"


def test_the_view_is_bounded_masked_and_follows_an_action_at_once(web, store, worker):
    worker.exchange(*(push(b"%d" % n) for n in range(130)), want=130)
    url = "http://ann:hunter2@a/{}?api_key=hunter2"
    worker.exchange(*(("fail", n, "download", "no", url.format(n)) for n in list(worker.held)))
    slot = b"http://ann:hunter2@proxy"
    worker.exchange(push(b"x", host=slot), *(push(b"h%d" % n, host=b"z%d" % n) for n in range(70)))
    assert "hunter2" not in web.ask(VIEW).text + web.ask("/metrics").text
    view = web.json(VIEW)
    ids = [failure["id"] for failure in view["failures"]]
    assert (len(ids), len(view["hosts"]), view["report"]["failed"]) == (50, 50, 130)
    assert ids == sorted(ids, reverse=True)
    assert "/130?" in view["failures"][0]["url"]

    assert web.json("/api/retry?crawl=books", {"id": ids[0]}) == {"queued": 1, "left": 0}
    assert web.json(VIEW)["failures"][0]["id"] == ids[1]
    assert web.json("/api/retry?crawl=books", {})["queued"] == 129
    web.json(PAUSE, {"host": "z7"})
    assert [host["name"] for host in web.json(VIEW)["hosts"] if host["paused"]] == ["z7"]
    assert not read_report(store).paused


def test_many_tabs_cost_redis_what_one_does(web, redis):
    def host_scans():
        return redis.client.info("commandstats")["cmdstat_hscan"]["calls"]

    started = time.monotonic()
    web.json(VIEW)
    one = host_scans()
    with ThreadPoolExecutor(20) as tabs:
        list(tabs.map(web.json, [f"{VIEW}?crawl={number}" for number in range(200)]))
    assert host_scans() <= one * (1 + time.monotonic() - started)


def test_metrics_hold_the_crawl_and_keep_text_as_text(web, worker):
    name = 'odd"} 1\nscrapy_dist_workers{a="\\'
    stats = [stat_op(f"hosts/{n}.example/pages", "sum", 1) for n in range(600)]
    stats += [stat_op(name, "sum", 3), stat_op("label", "set", "words")]
    worker.exchange(push(b"1"), push(b"2"), push(b"3"), progress_op(7, 4, 3, 1), *stats, want=1)
    metrics = web.metrics()
    expected = {
        ("up",): 1,
        ("state", "books", "running"): 1,
        ("state", "books", "paused"): 0,
        ("pages_total", "books"): 7,
        ("items_total", "books"): 4,
        ("queued_requests", "books"): 2,
        ("in_flight_requests", "books"): 1,
        ("workers", "books"): 1,
        ("worker_in_flight_requests", "books", "first"): 1,
        ("stat", name, "books"): 3,
    }
    assert {key: metrics.get(key) for key in expected} == expected
    assert sum(key[0] == "stat" for key in metrics) == 500
    assert web.ask("/metrics", None, {"Accept": "application/openmetrics-text"}).text.endswith(
        "# EOF\n"
    )


def test_the_manual_names_every_metric():
    manual = (Path(__file__).parents[1] / "docs/dashboard.md").read_text()
    assert set(re.findall(r"`scrapy_dist_(\w+)`", manual)) == set(HELP)


def test_a_chart_has_few_points_and_the_true_rates():
    history = [Sample(1000.5 + n, 10 * n, 2 * n, 7) for n in range(0, 100_001, 100)]
    for seconds, columns in ((100_000, chart(history)), (300, chart(history, 300))):
        assert 100 < len(columns["time"]) <= 152
        assert all(a < b for a, b in pairwise(columns["time"]))
        assert columns["time"][-1] - columns["time"][0] == pytest.approx(seconds, rel=0.01)
        assert [set(columns[name]) for name in ("pages", "items", "backlog")] == [{10}, {2}, {7}]


def test_the_command_finds_crawls_outlasts_redis_and_stops_cleanly(fleet, redis):
    Actor(fleet.store("tree")).die()
    Actor(fleet.store("tree", DIST_JOB="a b"))
    process, web = start_dashboard(fleet)
    view = web.json(VIEW)
    assert view["crawls"] == [["tree", "tree"], ["tree:a%20b", "tree · a b"]]
    assert view["crawl"] == "tree:a%20b"  # It has a worker.
    assert web.json(f"{VIEW}?crawl=tree")["report"]["state"] == "interrupted"
    assert web.metrics()["workers", "a b", "tree"] == 1

    port = web.url.rpartition(":")[2].strip("/")
    taken = fleet.command("dist", "web", "--port", port)
    assert (taken.returncode, "Cannot listen" in taken.stderr) == (1, True)
    exposed = fleet.command("dist", "web", "--host", "0.0.0.0", "--port", port)
    assert (exposed.returncode, "DIST_WEB_TOKEN" in exposed.stderr) == (1, True)

    redis.kill()
    wait_for(lambda: web.metrics() == {("up",): 0})
    assert "Cannot use Redis" in web.ask(VIEW).text
    redis.start()
    wait_for(lambda: web.metrics()["up",] == 1)
    process.signal(signal.SIGTERM)
    assert process.wait() == 0
    assert "Traceback" not in process.log


def test_a_crawl_on_a_cluster_is_found_shown_and_retried(tmp_path, site):
    pages = tree(30)
    site.route = lambda hit: Page(status=500) if hit.path in ("/28", "/29") else pages(hit)
    with Cluster(tmp_path / "cluster") as cluster, Fleet(tmp_path, cluster, site) as fleet:
        fleet.crawl(1, "tree", RETRY_TIMES=0)
        _, web = start_dashboard(fleet)
        view = web.json(VIEW)
        assert (view["crawl"], view["pages"], view["items"]) == ("tree", 30, 28)
        assert web.json("/api/retry?crawl=tree", {"id": view["failures"][0]["id"]})["queued"] == 1
        metrics = web.metrics()
        assert metrics["queued_requests", "tree"] == metrics["failed_requests", "tree"] == 1
