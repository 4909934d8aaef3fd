"""list, status, hosts, peek, wait and doctor, and what they hide."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrapy_dist.cli.command import VERBS
from scrapy_dist.operations.hosts import list_hosts
from scrapy_dist.operations.secrets import mask
from scrapy_dist.operations.status import seconds_left
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.history import Rates
from scrapy_dist.store.memory import crawl_bytes
from scrapy_dist.store.status import read_status
from scrapy_dist.store.steering import steer_host
from scrapy_dist.store.totals import stat_op
from scrapy_dist.worker.codec.requests import stored_url
from tests.support.actor import Actor, key, open_store, push
from tests.support.fleet import ROOT
from tests.support.redis_server import RedisServer
from tests.support.verbs import push_request
from tests.support.waiting import wait_for


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("http://me:pw@a.example/?q=1", "http://***@a.example/?q=1"),
        (
            "/?api_key=S&page=2&accessToken=S#id_token=S",
            "/?api_key=***&page=2&accessToken=***#id_token=***",
        ),
        ("/?X-Amz-Signature=S&sig=S&code=S", "/?X-Amz-Signature=***&sig=***&code=***"),
        ("/a;jsessionid=S?b=1", "/a;jsessionid=***"),
        ("/?user%5Bpassword%5D=S&APIKEY=S", "/?user%5Bpassword%5D=***&APIKEY=***"),
        ("/?next=%2Fb%3Ftoken%3DS&c=1", "/?next=%2Fb%3Ftoken%3D***&c=1"),
        ("/?next=/b?token=S", "/?next=/b?token=***"),
        ("Gave up on <GET /?pwd=S>: timeout", "Gave up on <GET /?pwd=***>: timeout"),
        ('{"url": 1, "cookies": {"a": "S", "b": "S"}}', '{"url": 1, "cookies": "***"}'),
        ("{b'Authorization': [b'Basic S'], b'A': 1}", "{b'Authorization': \"***\", b'A': 1}"),
        ("Bad line Cookie: a=S; b=S", "Bad line Cookie: ***"),
        ("/?keyword=a&author=b&zip_code=1&monkey=2&token=", None),
    ],
)
def test_credentials_are_masked(text, shown):
    assert mask(text) == (shown or text)


@given(st.text("abc%/=:;?.-_'", min_size=1), st.sampled_from(["token", "client_secret", "Key"]))
def test_no_part_of_a_secret_value_is_left_and_masking_twice_changes_nothing(value, name):
    shown = mask(f"https://x.org/?q=1&{name}={value}&z=2")
    assert shown == f"https://x.org/?q=1&{name}=***&z=2" == mask(shown)


def test_peek_shows_the_order_of_fetching_and_takes_nothing(redis, dist):
    actor = Actor(store := open_store(redis), concurrency=1000)
    actor.exchange(
        *(push_request(f"http://a.example/{n}", priority=n % 3 - 1) for n in range(200)),
        push_request("http://c.example/later", wait=500, priority=9),
        push_request(
            "http://me:hunter2@b.example/\x1b[2J?token=hunter2",
            priority=300,
            method="POST",
            body=b"hunter2",
            headers={"Authorization": "hunter2", "Referer": "http://r.example/?sid=hunter2"},
            cookies=[{"name": "cart", "value": "hunter2"}],
        ),
        push(b"damaged", b"\x1b[31m[bold]", priority=-9),
    )
    login, *middle, damaged, delayed = dist.json("peek", "books", "-n", 500)
    assert login["headers"] == {"Authorization": ["***"], "Referer": ["http://r.example/?sid=***"]}
    assert (login["method"], login["cookies"], login["body_bytes"]) == ("POST", {"cart": "***"}, 7)
    assert (damaged["url"], delayed["host"]) == ("", "c.example")
    assert 400 < delayed["wait"] <= 500
    assert dist.json("peek", "books", "--host", "A.example", "-n", 500) == middle
    shown = dist("peek", "books") + dist("peek", "books", "--json") + dist("hosts", "books")
    assert "hunter2" not in shown
    assert "\x1b" not in shown
    assert r"\x1b[31m[bold]" in shown

    assert read_status(store).queued == 203
    while actor.exchange(want=300).grants:
        pass
    fetched = [payload for host, payload in actor.held.values() if host == b"a.example"]
    assert list(map(stored_url, fetched)) == [each["url"] for each in middle]


def test_the_longest_queue_is_found_among_many_hosts(redis, dist):
    actor = Actor(store := open_store(redis))
    actor.exchange(*(push(b"%d" % n, b"h%d" % n) for n in range(4000)))
    actor.exchange(*(push(b"%2000d" % n, b"big") for n in range(1000)))
    dist("pause", "books", "--host", "h77")
    quick = list_hosts(store, 2)
    assert (quick.sampled, quick.total) == (True, 4001)
    assert [(host.name, host.queued) for host in quick.hosts] == [("h77", 1), ("big", 1000)]
    names = {row["name"] for row in dist.json("hosts", "books", "--match", "H399")}
    assert names == {"h399", *(f"h399{n}" for n in range(10))}


def finish(actor, *ops):
    actor.exchange(*ops, ("start_progress", 0, True))
    wait_for(lambda: actor.exchange(vote=actor.last[1].epoch).ended)
    actor.exchange(leave="stop")


def test_wait_and_status_tell_a_complete_crawl_from_a_damaged_one(redis, dist):
    def verdict():
        return dist.run("wait", "books").code, dist.json("status", "books")["health"]

    store = open_store(redis)
    assert dist.run("wait", "books", "--timeout", 0.1).code == 124
    finish(Actor(store), ("fail", 0, "download", "HTTP 500", "http://a.example/?key=hunter2"))
    assert verdict() == (3, "damaged")
    assert "hunter2" not in dist("failed", "books") + dist("failed", "books", "--json")
    finish(Actor(store))  # The failure is still listed, but is not this run's.
    assert verdict() == (0, "complete")
    assert dist.run("wait", "books", "--next", "--timeout", 0.3).code == 124

    Actor(store).exchange(("stop", "closespider_pagecount"), leave="stop")
    assert verdict() == (4, "incomplete")

    actor = Actor(store)
    actor.exchange(push(b"a"))
    actor.die()
    assert verdict() == (5, "unfinished")
    assert "(dead)" in dist("status", "books")
    redis.client.delete(store.partition_of_host(b"a").keys["queue"])
    assert verdict() == (5, "damaged")
    assert ":queue is gone" in dist("status", "books")


def test_wait_returns_for_an_idle_crawl_only_if_asked(redis, dist):
    stat = stat_op("urls", "set", ["http://me:hunter2@a.example/"])
    actor = Actor(open_store(redis))
    actor.exchange(stat, ("start_progress", 0, True))
    wait_for(lambda: actor.exchange().idle_for >= 0)
    status = dist.json("wait", "books", "--idle")
    assert (status["outcome"], status["stats"]["urls"]) == ("idle", ["http://***@a.example/"])
    assert dist.run("wait", "books", "--timeout", 0.3).code == 124


def test_time_left_is_told_only_while_the_work_shrinks(redis):
    status = replace(read_status(open_store(redis)), state="running", queued=90, in_flight=10)
    assert seconds_left(status, Rates(pages=10, backlog=-5)) == 20
    assert seconds_left(status, Rates(pages=10, backlog=5)) is None
    assert seconds_left(replace(status, seeds=900), Rates(pages=10, backlog=0)) == 100
    assert seconds_left(replace(status, seeds=900), Rates(pages=10, backlog=5)) is None
    assert seconds_left(replace(status, state="paused"), Rates(pages=10, backlog=-5)) is None


def test_crawls_are_listed_and_a_mistyped_name_gets_those_that_exist(fleet, redis, dist):
    assert "No crawls" in dist("list")
    keys = open_store(redis).keys
    for other in (keys, replace(keys, spider="a:b {c}", job="1"), replace(keys, prefix="other")):
        Actor(Store(redis.client, other)).exchange(push(b"a"))
    redis.client.hset("dist:{newer:0}:meta", "format", 99)
    assert [
        (row["spider"], row["job"], row["state"], row["queued"]) for row in dist.json("list")
    ] == [
        ("a:b {c}", "1", "running", 1),
        ("books", None, "running", 1),
        ("newer", None, "unreadable", 0),
    ]
    for verb in ("status", "hosts", "peek", "pause", "stop", "wait", "reset", "export", "failed"):
        assert "Did you mean books? There are: a:b {c}, books, newer." in dist.refusal(verb, "boks")
    assert "only with DIST_JOB: 1." in dist("status", "a:b {c}")
    in_project = fleet.command("dist", "status", "Tre")
    assert (in_project.returncode, "Did you mean tree?" in in_project.stderr) == (1, True)


def test_help_lists_the_verbs_and_has_examples(dist):
    assert all(re.search(rf"^ +{verb} ", dist("-h"), re.M) for verb in VERBS)
    for verb in ("list", "status", "hosts", "peek", "pause", "resume", "limit", "stop", "wait"):
        assert f"\n  scrapy dist {verb}" in dist(verb, "-h").partition("Examples:")[2]


def test_doctor_names_what_is_wrong_with_a_server(tmp_path, dist):
    def results(**settings):
        code, out, _ = dist.run("doctor", **settings)
        return code, {name: result for name, result, *_ in map(str.split, out.splitlines())}

    with RedisServer(tmp_path / "own", "--appendonly", "yes") as server:
        dist.url = server.url
        checks = {each["name"]: each["result"] for each in dist.json("doctor")}
        assert checks.pop("latency") != "fail"
        names = ("connection", "version", "persistence", "eviction", "memory", "scripts")
        assert checks == dict.fromkeys(names, "ok")
        assert server.client.dbsize() == 0

        server.client.acl_setuser(
            "narrow",
            True,
            passwords=["+pw"],
            keys=["*"],
            commands=["+@all", "-info", "-@scripting"],
        )
        code, found = results(REDIS_URL=server.url.replace("//", "//narrow:pw@"))
        assert (code, found["version"], found["scripts"]) == (1, "warn", "fail")

        manual = (ROOT / "docs/redis.md").read_text()
        server.client.execute_command(*re.search("ACL SETUSER crawler .*", manual)[0].split())
        least = server.url.replace("//", "//crawler:PASSWORD@")
        assert results(REDIS_URL=least)[0] == 0
        assert dist.json("status", "books", REDIS_URL=least)["memory"]["crawl"] is None

        for name, value in (
            ("appendonly", "no"),
            ("maxmemory-policy", "allkeys-lru"),
            ("maxmemory", 1),
        ):
            server.client.config_set(name, value)
        code, found = results()
        assert code == 1
        assert [found[name] for name in names[2:5]] == ["warn", "fail", "fail"]
    assert f"127.0.0.1:{server.port}" in dist.refusal("doctor")


def test_a_login_in_a_download_slot_is_masked(redis, dist):
    slot = "http://me:hunter2@proxy.example"
    Actor(store := open_store(redis)).exchange(push(b"page", slot.encode()))
    steer_host(store, slot.encode(), paused=True)
    for verb in (["hosts"], ["status"], ["wait", "--timeout", 0]):
        printed = dist.run(*verb, "books", "--json").out
        assert "proxy.example" in printed
        assert "hunter2" not in printed


def test_the_memory_of_a_bloom_filter_is_counted(redis):
    actor = Actor(store := open_store(redis), seen="bloom")
    before = crawl_bytes(store)
    for first in range(0, 4000, 200):
        actor.exchange(("inherit", [key(n) for n in range(first, first + 200)], []))
    assert crawl_bytes(store) - before > 4 * 4000
