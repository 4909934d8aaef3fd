import sys
import types
import zlib
from collections import defaultdict

import msgpack
import pytest
import scrapy
from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy.utils.request import fingerprint

from scrapy_dist.store.entry import Order, rank
from scrapy_dist.worker.codec.classes import Classes
from scrapy_dist.worker.codec.requests import MAX_BYTES, Codec, Notes
from scrapy_dist.worker.codec.values import Undecodable, Unencodable
from scrapy_dist.worker.fingerprints import plain_fingerprint
from tests.project import kinds
from tests.project.kinds import describe


def undisguised(method):
    def wrapper(self, response):
        return method(self, response)

    return wrapper


class Books(scrapy.Spider):
    name = "books"

    @undisguised
    def decorated(self, response):
        pass

    def __private(self, response):
        pass


SPIDER = Books()
CODEC = Codec(SPIDER, Classes([kinds.Registered]))


def crossed(request, codec=CODEC):
    return codec.decode(codec.encode(request, Notes()))[0]


def holding(value):
    return scrapy.Request("https://example.com/", meta={"value": value})


FOREIGN = [
    *(object(), kinds.Unregistered(1), kinds.Text("a"), kinds.ListRecord(), memoryview(b"a")),
    *(msgpack.Timestamp(1), len, int, lambda: 0, Books().decorated),
    *(defaultdict(lambda: 1), scrapy.Selector(text="<p/>"), scrapy.Request("data:,")),
]
HASHABLE = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.integers(-(2**70), 2**70),
    st.floats(),
    st.text(st.characters()),
    st.binary(),
    st.datetimes(timezones=st.none() | st.timezones()),
    st.times(),
    st.timedeltas(),
    st.decimals(allow_nan=False),
    st.uuids(),
)
VALUES = st.recursive(
    HASHABLE | st.sampled_from(kinds.SAMPLES + FOREIGN),
    lambda inner: st.one_of(
        st.lists(inner),
        st.lists(inner).map(tuple),
        st.sets(HASHABLE),
        st.dictionaries(HASHABLE, inner),
        inner.map(kinds.Frozen),
        inner.map(kinds.Point),
        inner.map(lambda value: kinds.Book(title=value)),
        inner.map(lambda value: kinds.Model(value=value)),
    ),
    max_leaves=8,
)


@settings(max_examples=300)
@given(VALUES)
def test_a_value_comes_back_the_same_or_the_request_is_local(value):
    try:
        back = crossed(holding(value))
    except Unencodable:
        return
    assert describe(back.meta["value"]) == describe(value)


def test_the_documented_kinds_cross():
    assert describe(crossed(holding(kinds.SAMPLES)).meta["value"]) == describe(kinds.SAMPLES)


@pytest.mark.parametrize("value", FOREIGN, ids=lambda value: type(value).__name__)
def test_anything_else_is_named_as_the_culprit(value):
    with pytest.raises(Unencodable, match=r"its meta\['value'\]\['inner'\] is "):
        crossed(holding({"inner": [value]}))


def test_methods_are_found_whatever_they_are_called():
    for method in (SPIDER.decorated, SPIDER._Books__private):
        back = crossed(scrapy.Request("data:,", method, cb_kwargs={"then": method}))
        assert back.callback == back.cb_kwargs["then"] == method


def test_playwright_page_methods_cross(monkeypatch):
    # The same name and attributes as the real class, whose package would need a browser.
    module = types.ModuleType("scrapy_playwright.page")
    module.PageMethod = type("PageMethod", (), {"__module__": module.__name__})
    monkeypatch.setitem(sys.modules, module.__name__, module)
    click = module.PageMethod()
    vars(click).update(method="click", args=("a",), kwargs={"timeout": 5}, result=None)
    (back,) = crossed(holding([click]), Codec(SPIDER, Classes([]))).meta["value"]
    assert (type(back), vars(back)) == (module.PageMethod, vars(click))


def test_a_class_from_a_module_loaded_later_stays_local(monkeypatch):
    module = types.ModuleType("lazily_imported")
    module.Late = type("Late", (scrapy.Item,), {"__module__": module.__name__})
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with pytest.raises(Unencodable):
        crossed(holding(module.Late()))


@pytest.mark.parametrize("name", ["this:s", "subprocess:Popen", "os:system", "builtins:eval"])
@pytest.mark.parametrize("tag", [-1, -2, -3])
def test_stored_data_cannot_import_or_build_other_classes(name, tag):
    stored = msgpack.packb({-9: "data:,", 3: {"value": [tag, name, {}]}})
    with pytest.raises(Undecodable, match="has not loaded"):
        CODEC.decode(zlib.compress(stored, wbits=-12))
    assert "this" not in sys.modules


@given(st.binary(max_size=60))
def test_damaged_data_is_refused(payload):
    with pytest.raises(Undecodable):
        CODEC.decode(payload)


def test_a_request_past_the_limits_is_local():
    circular = []
    circular.append(circular)
    with pytest.raises(Unencodable, match="more than 64 deep"):
        crossed(holding(circular))
    with pytest.raises(Unencodable, match="the limit is"):
        crossed(scrapy.Request("data:,", body=bytes(MAX_BYTES)))


@given(st.integers() | st.integers(-(2**200), 2**200), st.integers())
def test_ranks_sort_by_priority(one, other):
    assert (rank(one, Order.LIFO) < rank(other, Order.LIFO)) == (one > other)


@settings(max_examples=500)
@given(
    st.sampled_from(["a.example", "A.example", "a", "1.2.3.4", "a.example.", "xn--e1a.b", "-"]),
    st.sampled_from(["", ":80", ":443", ":8080", ":080", ":65535", ":"]),
    st.lists(st.sampled_from([*"/aZ0_-.,~%;?#=", "/", "..", "%2f", "é"]), max_size=8).map("".join),
)
def test_the_quick_fingerprint_is_scrapys(host, port, path):
    request = scrapy.Request(f"http://{host}{port}/{path}")
    assert plain_fingerprint(request) == fingerprint(request)
