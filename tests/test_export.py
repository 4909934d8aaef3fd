"""scrapy dist export."""

import csv
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from scrapy.settings import Settings

from scrapy_dist.errors import DistError
from scrapy_dist.operations.exporting import Export
from tests.support.actor import open_store
from tests.support.fleet import read_lines
from tests.support.judge import each_once, paths
from tests.support.site import tree

KEY = "books:items"
ITEMS = [{"n": n, "title": f'Bücher, "{n}"\n'} for n in range(2500)] + [{"n": -1, "late": "x"}]


@pytest.fixture
def items(redis):
    redis.client.rpush(KEY, *map(json.dumps, ITEMS))
    return lambda: redis.client.llen(KEY)


def test_items_are_written_in_each_format_and_stay(dist, items):
    for name in ("a.json", "a.jl", "a.csv", "a.xml", "deep/a.txt:csv"):
        dist("export", "books", "-o", name, FEEDS={"crawl.jl": {"format": "jl"}})
    assert json.loads(Path("a.json").read_text()) == read_lines("a.jl") == ITEMS
    assert list(map(json.loads, dist.run("export", "books").out.splitlines())) == ITEMS
    with open("a.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert rows[0] == {"n": "0", "title": ITEMS[0]["title"], "late": ""}
    assert rows[-1] == {"n": "-1", "title": "", "late": "x"}
    assert Path("deep/a.txt").read_bytes() == Path("a.csv").read_bytes()
    assert len(ElementTree.parse("a.xml").getroot()) == len(rows) == items() == len(ITEMS)
    assert dist.run("export", "books", "-o=-:csv", FEED_EXPORT_FIELDS=["n"]).out.split()[:2] == [
        "n",
        "0",
    ]


def test_items_are_removed_only_once_they_are_in_a_file(redis, dist, items):
    Path("a.jl").write_text('{"n": "old"}')
    Path("a.csv").write_text("old")
    Path("file").touch()
    assert "-O replaces it" in dist.refusal("export", "books", "-o", "a.csv", "--remove")
    assert "needs a file" in dist.refusal("export", "books", "-O", "/dev/null:jl", "--remove")
    assert "Cannot write" in dist.refusal("export", "books", "-O", "file/a.jl", "--remove")
    assert "No space left" in dist.refusal("export", "books", "-O", "/dev/full:jl")
    assert "Unrecognized output format" in dist.refusal("export", "books", "-O", "a.xlsx")
    redis.client.rpush(KEY, "not JSON")
    for target in (["-o", "a.jl"], ["-O", "a.csv"], ["-O", "new.json"]):
        assert "Item 2502 " in dist.refusal("export", "books", *target, "--remove")
    assert (Path("a.jl").read_text(), Path("a.csv").read_text()) == ('{"n": "old"}', "old")
    assert {path.name for path in Path().iterdir()} == {"a.jl", "a.csv", "file", "redis"}
    assert redis.client.rpop(KEY) == b"not JSON"

    assert "Removed: 2501." in dist("export", "books", "-o", "a.jl", "--remove")
    assert items() == 0
    assert "left as it is" in dist("export", "books", "-O", "a.jl", "--remove")
    assert read_lines("a.jl") == [{"n": "old"}, *ITEMS]


def test_another_consumer_makes_it_neither_skip_nor_remove_an_unwritten_item(redis, items):
    export = Export(open_store(redis), Settings(), "jl", None)
    with pytest.raises(DistError, match="Another program"):
        export.write(io.BytesIO(), lambda _: redis.client.lmove(KEY, KEY))
    export = Export(open_store(redis), Settings(), "jl", None)
    export.write(io.BytesIO(), lambda _: None)
    redis.client.lpop(KEY)
    redis.client.rpush(KEY, "{}")
    with pytest.raises(DistError, match="Another program"):
        export.remove()
    assert items() == len(ITEMS)


def test_a_live_crawl_is_drained_with_each_item_once(fleet, site, dist):
    site.route = tree(200, delay=0.03)
    worker = fleet.start("tree", ITEM_PIPELINES={"scrapy_dist.pipelines.RedisPipeline": 1})
    fleet.wait_for_hits(20)
    while dist.run("wait", "tree", "--timeout", 0.1).code == 124:
        dist("export", "tree", "-o", "drained.jl", "--remove")
    fleet.expect("finished", worker)
    dist("export", "tree", "-o", "drained.jl", "--remove")
    assert paths(read_lines("drained.jl")) == each_once(200)
    assert fleet.stored_items("tree") == []
