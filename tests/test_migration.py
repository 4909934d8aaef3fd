"""`scrapy dist migrate`."""

import dataclasses
import enum
import json
import os
import pickle
import signal
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from hashlib import sha1
from pathlib import PosixPath
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import pydantic
import pytest
import scrapy
from hypothesis import given
from hypothesis import strategies as st

from scrapy_dist.migration.pickles import Builder, read_pickle
from scrapy_dist.worker.codec.classes import Classes
from scrapy_dist.worker.codec.values import Undecodable
from tests.support.judge import each_once
from tests.support.renaming import Shop
from tests.support.site import links, tree


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "SCHEDULER_QUEUE_CLASS": "scrapy_redis.queue.FifoQueue",
            "SCHEDULER_QUEUE_KEY": "shop:%(spider)s:todo",
            "SCHEDULER_DUPEFILTER_KEY": "shop:seen",
            "DUPEFILTER_CLASS": "shop.parts.SessionFilter",
        },
    ],
    ids=["stock", "customised"],
)
def test_a_half_done_crawl_is_finished_with_nothing_fetched_twice(fleet, site, settings):
    site.route = tree(120, delay=0.03)
    shop = Shop(fleet)
    fleet.settings |= settings
    old = fleet.start("walk", "-L", "INFO")
    fleet.wait_for_hits(25)
    site.open.clear()
    old.signal(signal.SIGTERM)
    old.wait_for_log("Closing spider")
    site.open.set()
    fleet.expect("shutdown", old)
    assert len(site.log) < 100
    shop.client.hset("walk:stats", "old", 1)
    original = {key: shop.client.dump(key) for key in shop.client.scan_iter()}

    shop.use("scrapy_dist")
    for _ in range(2):
        migration = fleet.command("dist", "migrate", "walk")
        assert migration.returncode == 0, migration.stderr
    assert "carried over: 0." in migration.stdout
    assert {key: shop.client.dump(key) for key in original} == original

    workers = shop.crawl("walk", count=2)
    assert site.counts() == each_once(120)
    items = [json.loads(item) for item in shop.client.lrange("walk:items", 0, -1)]
    assert len({item.pop("url") for item in items}) == len(items) == 119
    assert all(item == items[0] for item in items)
    assert not any("migrate" in worker.log for worker in workers)
    assert "--again" in fleet.command("dist", "migrate", "walk").stderr


class Command:
    def __reduce__(self):
        return os.mkdir, ("made-by-a-pickle",)


def test_a_worker_points_to_old_keys_and_bad_requests_are_named(fleet, site):
    def pickled(path, **fields):
        return pickle.dumps(scrapy.Request(site.url + path).to_dict() | fields, -1)

    site.route = lambda hit: links("/seen-by-0.7", "/new") if hit.path == "/last" else links()
    client = fleet.redis.client
    assert "no scrapy-redis crawl" in fleet.command("dist", "migrate", "tree").stderr
    client.sadd("tree:dupefilter", sha1(f"GET{site.url}/seen-by-0.7".encode()).hexdigest())
    client.lpush(
        "tree:requests",
        *[pickled("/twice", dont_filter=True)] * 2,
        pickled("/code", meta={"x": Command()}),
        pickled("/class", _class="this.Request"),
        pickled("/renamed", callback="gone"),
        b"damaged",
        pickled("/last", _class="scrapy.http.request.form.FormRequest", method="POST", body=b"a=1"),
    )
    (worker,) = fleet.crawl(1, "tree")
    assert "scrapy dist migrate tree" in worker.log
    site.take_log()

    migration = fleet.command("dist", "migrate", "tree")
    assert migration.returncode == 1
    assert all(word in migration.stderr for word in ("/code", "posix.mkdir", "'gone'", "this."))
    assert not (fleet.directory / "made-by-a-pickle").exists()
    assert len(fleet.failures("tree")) == 4
    fleet.crawl(
        1, "tree", CONCURRENT_REQUESTS=1, SCHEDULER_QUEUE_CLASS="scrapy_dist.queue.LifoQueue"
    )
    assert (site.log[0].path, site.log[0].body) == ("/last", b"a=1")
    assert site.counts() == {"/last": 1, "/new": 1, "/twice": 2}


class Colour(enum.Enum):
    RED = 1


class Rights(enum.Flag):
    READ = 1
    WRITE = 2


class Product(scrapy.Item):
    name = scrapy.Field()


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    value: object


@dataclasses.dataclass(slots=True)
class Slotted:
    value: object


@attrs.define
class Defined:
    value: object


class Model(pydantic.BaseModel):
    value: int


Pair = namedtuple("Pair", "left right")

KINDS = [
    *(Colour.RED, Rights.READ | Rights.WRITE, Pair(1, (2,)), Product(name="a"), Model(value=1)),
    *(Frozen(date(2020, 1, 2)), Slotted([1]), Defined({2}), UUID(int=5), PosixPath("/a/b")),
    datetime(2020, 1, 2, tzinfo=ZoneInfo("Europe/Paris"), fold=1),
    *(time(1, 2, tzinfo=UTC), timedelta(1, 2), Decimal("1.50"), Fraction(1, 3), 1j, range(3)),
    *(OrderedDict(a=1), Counter("aab"), defaultdict(list, a=[1]), deque([1, 2], 5)),
    *(bytearray(b"a"), {frozenset({Decimal(1)}): {date(2020, 1, 2)}}, 2**100),
]


def load(data):
    return Builder(Classes([])).build(read_pickle(data))


@pytest.mark.parametrize("protocol", [4, 5])
def test_the_kinds_that_the_codec_accepts_are_read(protocol):
    for value in KINDS:
        loaded = load(pickle.dumps(value, protocol))
        assert (loaded, repr(loaded)) == (value, repr(value))


@given(
    st.recursive(
        st.none() | st.integers() | st.text() | st.binary() | st.dates() | st.sampled_from(KINDS),
        lambda parts: st.lists(parts) | st.tuples(parts) | st.dictionaries(st.text(), parts),
    )
)
def test_nested_data_comes_back_the_same(value):
    assert load(pickle.dumps(value, -1)) == value


def test_anything_else_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    circular, doubling = [], [0]
    circular.append(circular)
    for _ in range(40):
        doubling = [doubling, doubling]
    for value in (Command(), os.mkdir, Frozen, ValueError("a"), circular, doubling):
        with pytest.raises(Undecodable):
            load(pickle.dumps(value, -1))
    assert not list(tmp_path.iterdir())
