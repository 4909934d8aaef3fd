"""dump, restore and reset."""

import io
import random
import stat
from dataclasses import replace
from pathlib import Path

import pytest

from scrapy_dist.errors import DistError
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.dump import Dump
from scrapy_dist.store.dump_file import read_records, write_records
from scrapy_dist.store.reset import close
from scrapy_dist.store.restore import Restore
from scrapy_dist.store.status import read_status
from tests.fixtures import make_dump
from tests.support.actor import Actor, open_store, push
from tests.support.fleet import ROOT, Fleet
from tests.support.judge import each_once, paths
from tests.support.redis_server import RedisServer
from tests.support.site import tree

PIPELINE = {"ITEM_PIPELINES": {"scrapy_dist.pipelines.RedisPipeline": 1}}


def snapshot(client):
    """Every key's value, read otherwise than a dump does."""
    readers = {
        b"string": client.get,
        b"list": lambda key: client.lrange(key, 0, -1),
        b"set": client.smembers,
        b"hash": client.hgetall,
        b"zset": lambda key: client.zrange(key, 0, -1, withscores=True),
    }
    keys = (key for key in client.scan_iter() if b":bell:" not in key)
    return {key: readers[client.type(key)](key) for key in keys}


def stopped_crawl(store, **terms):
    """With a worker that died holding requests, and every type of key."""
    rng, client = random.Random(1), store.client
    actor = Actor(store, **terms)
    actor.exchange(
        *(push(rng.randbytes(60), b"h%d" % (n % 200), n % 5, wait=n % 2 * 1e4) for n in range(700)),
        *(("item", b'{"n": %d}' % n) for n in range(100)),
        ("cookie", b"jar", b"\xff\x00"),
        ("stat", "pages", "sum", "int", "7"),
        ("fail", 0, "download", "HTTP 500", "http://a.example/"),
        want=20,
    )
    actor.die()
    client.rpush(store.keys.seeds[0], "http://a.example/1", "http://a.example/2")
    client.sadd(store.keys["steered"], *range(600))
    client.setrange(store.keys["text"], 2**20, b"\xfe")
    client.zadd(store.keys["scores"], {"a": 0.1 + 0.2, "b": float("inf"), "c": 2**53 - 1})
    return store


@pytest.fixture
def dumped(redis, dist):
    """The dump's bytes. Redis is empty again."""
    stopped_crawl(open_store(redis))
    dist("dump", "books", "books.dump")
    redis.client.flushall()
    return Path("books.dump").read_bytes()


@pytest.mark.parametrize("partitions", [None, 3])
def test_every_key_comes_back_and_no_other_crawl_is_touched(redis, dist, partitions):
    keys = open_store(redis).keys
    for other in ({"job": "1"}, {"spider": "books2"}, {"prefix": "dist2"}):
        Actor(Store(redis.client, replace(keys, stats="other", **other))).exchange(push(b"a"))
    others = snapshot(redis.client)
    stopped_crawl(open_store(redis), partitions=partitions)
    before = snapshot(redis.client)
    assert "Dumped: 700 to fetch, 700 seen, 1 failed, 2 seeds." in dist("dump", "books", "a.dump")
    assert stat.S_IMODE(Path("a.dump").stat().st_mode) == 0o600
    assert "exists" in dist.refusal("dump", "books", "a.dump")
    assert "already has a crawl" in dist.refusal("restore", "books", "a.dump")
    assert snapshot(redis.client) == before

    dist("reset", "books", "--items", "--seeds", "--yes")
    assert snapshot(redis.client) == others
    assert "Restored: 700 to fetch" in dist("restore", "books", "a.dump")
    assert snapshot(redis.client) == before

    actor = Actor(open_store(redis))
    actor.exchange(push(b"new"), ("item", b"{}"), want=50)
    assert "Workers of this crawl" in dist.refusal("restore", "books", "a.dump", "--replace")
    actor.die()
    dist("restore", "books", "a.dump", "--replace")
    assert snapshot(redis.client) == before


def test_a_file_that_is_cut_or_changed_anywhere_restores_nothing(redis, dumped):
    rng, store = random.Random(2), open_store(redis)
    places = [0, 5, 19, *rng.sample(range(30, len(dumped)), 10), len(dumped) - 8, len(dumped) - 1]
    for data in (
        *(dumped[:at] for at in places),
        *(dumped[:at] + dumped[at + 1 :] for at in places),
        *(dumped[:at] + bytes([dumped[at] ^ 1]) + dumped[at + 1 :] for at in (19, -8, -2)),
        dumped + b"more",
        dumped + dumped,
    ):
        with pytest.raises(DistError):
            Restore(store, io.BytesIO(data)).run()
        assert snapshot(redis.client) == {}


def test_a_foreign_file_is_refused_with_the_cause(redis, dist, dumped):
    header, *records = read_records(io.BytesIO(dumped))

    def rewritten(records=records, **changes):
        write_records(file := io.BytesIO(), [header | changes, *records])
        return file.getvalue()

    for data, cause in (
        (b"REDIS0010", "not a file that"),
        (dumped.replace(b"\n", b"\r\n"), "saved as text"),
        (dumped.replace(b"dump 1", b"dump 2", 1), "version 2"),
        (dumped[:-20], "cut short"),
        (rewritten(format=2), "format 2"),
        (rewritten(cluster=not header["cluster"]), "can only be restored into one"),
        (rewritten(keys=[*header["keys"], [b"sessions", "set", 0]]), "not those of a crawl"),
        (rewritten(records[:-1]), "does not have all of"),
        (rewritten([*records, "text"]), "wrong form"),
    ):
        Path("other").write_bytes(data)
        assert cause in dist.refusal("restore", "books", "other")
    assert "its spider is 'books'" in dist.refusal("restore", "films", "books.dump")
    assert "DIST_JOB is None" in dist.refusal("restore", "books", "books.dump", DIST_JOB="a")
    assert "Cannot read" in dist.refusal("restore", "books", "missing")
    assert snapshot(redis.client) == {}

    redis.client.rpush("books:items", "mine")
    assert "the key books:items" in dist.refusal("restore", "books", "books.dump")
    assert snapshot(redis.client) == {b"books:items": [b"mine"]}


def test_a_full_server_takes_no_part_of_a_dump_and_can_be_reset(tmp_path, dist):
    with RedisServer(tmp_path / "own") as server:
        dist.url, client = server.url, server.client
        stopped_crawl(open_store(server))
        before = snapshot(client)
        client.config_set("maxmemory", 1)
        dist("dump", "books", "a.dump")
        client.config_set("maxmemory", client.info()["used_memory"] + 100_000)
        assert "no room" in dist.refusal("restore", "books", "a.dump", "--replace")
        assert snapshot(client) == before
        client.config_set("maxmemory", 1)
        assert dist.json("status", "books")["queued"] == 680
        dist("reset", "books", "--yes")
        assert set(client.keys()) == {b"books:items", b"books:start_urls"}


def test_a_dump_fails_if_a_worker_starts_meanwhile(redis):
    store = stopped_crawl(open_store(redis))
    dump = Dump(store)
    Actor(store)
    with pytest.raises(DistError, match="changed during the dump"):
        dump.write(io.BytesIO())


def test_reset_asks_and_keeps_items_and_unfetched_seeds(redis, dist):
    store, seeds = open_store(redis), [b"http://a.example/%d" % n for n in range(5)]
    redis.client.rpush("books:start_urls", *seeds)
    actor = Actor(store)
    actor.exchange(push(b"a"), ("item", b"{}"), want_seeds=2, seed_backlog=2)
    actor.exchange(want_seeds=2, seed_backlog=2)
    actor.die()
    before = snapshot(redis.client)
    for answer in ("", "n\n"):
        assert "1 queued, 1 seen, 0 failed? [y/N]" in dist.refusal("reset", "books", input=answer)
    assert snapshot(redis.client) == before
    assert "Items kept: 1. Seeds kept: 5." in dist("reset", "books", input="y\n")
    assert read_status(open_store(redis)).state == "new"
    waiting = (redis.client.lrange(key, 0, -1) for key in (store.keys["inbox"], "books:start_urls"))
    assert [seed for part in waiting for seed in part] == seeds
    assert Actor(open_store(redis)).admission.outcome == "starts"


def test_a_reset_that_was_cut_short_admits_no_worker_and_can_be_repeated(redis, dist):
    close(stopped_crawl(open_store(redis)))
    with pytest.raises(DistError, match="reset or restore"):
        Actor(open_store(redis))
    dist("reset", "books", "--items", "--seeds", "--yes")
    assert snapshot(redis.client) == {}


def test_reset_keeps_a_seen_set_that_another_crawl_uses(tmp_path, dist):
    with RedisServer(tmp_path / "own") as server:
        dist.url, keys = server.url, replace(open_store(server).keys, seen_name="all")
        for spider in ("books", "films"):
            actor = Actor(Store(server.client, replace(keys, spider=spider)), persist=True)
            actor.exchange(push(spider.encode()), leave="stop")
        assert "is kept" in dist("reset", "books", "-y", SCHEDULER_DUPEFILTER_KEY="all")
        assert read_status(actor.store).seen == 2
        dist("reset", "films", "-y", SCHEDULER_DUPEFILTER_KEY="all")
        assert snapshot(server.client) == {}


def test_a_live_crawl_is_stopped_moved_and_finished(fleet, site, dist):
    site.route = tree(200, delay=0.2)
    worker = fleet.start("tree", **PIPELINE)
    fleet.wait_for_hits(25)
    dist("stop", "tree")
    dist("dump", "tree", "tree.dump")
    fleet.expect("shutdown", worker)
    assert len(site.log) < 200
    fleet.redis.client.flushall()
    dist("restore", "tree", "tree.dump")
    site.route = tree(200)
    fleet.crawl(1, "tree", **PIPELINE)
    assert site.counts() == paths(fleet.stored_items("tree")) == each_once(200)
    assert fleet.status("tree").stats["item_scraped_count"] == 200


def test_a_dump_of_format_1_is_restored_and_resumed(tmp_path, site, dist):
    with RedisServer(tmp_path / "own") as server, Fleet(tmp_path, server, site) as fleet:
        dist.url = server.url
        dist("restore", "tree", ROOT / "tests/fixtures/format-1.dump")
        done = set(paths(fleet.stored_items("tree")))
        status = dist.json("status", "tree")
        assert (status["state"], status["seeds"]) == ("stopped", 1)
        assert status["limited_hosts"] == ["shop.example"]
        assert 10 < len(done) == status["stats"]["item_scraped_count"] < make_dump.PAGES / 2
        assert [each["url"] for each in dist.json("failed", "tree")] == ["http://shop.example/4"]
        dist("retry", "tree")

        make_dump.serve_as_shop(fleet)
        fleet.crawl(1, "tree", **make_dump.SETTINGS)
        everything = each_once(make_dump.PAGES + 1)
        assert paths(fleet.stored_items("tree")) == everything
        assert sorted(map(make_dump.path_of, site.log)) == sorted(set(everything) - done)
        assert {hit.header("cookie") for hit in site.log} == {"cart=7"}
