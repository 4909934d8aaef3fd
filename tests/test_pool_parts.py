"""The list on which items wait for a parent, and the elastic pool's rule."""

from hypothesis import given, settings
from hypothesis import strategies as st

from scrapy_dist.pool import request_sibling
from scrapy_dist.pool.elastic import Sizer
from scrapy_dist.pool.messages import Report
from scrapy_dist.store.crawl import Application
from scrapy_dist.store.pool import dismiss, handoff_key, read_handoff, reopen

STEPS = st.tuples(st.sampled_from(["push", "read", "finish", "die"]), st.integers(1, 700))


@settings(max_examples=40)
@given(steps=st.lists(STEPS, max_size=15))
def test_every_item_is_finished_once_across_lost_replies_and_dead_parents(fleet, steps):
    store, client = fleet.store("tree"), fleet.redis.client
    client.flushall()
    pushed, finished, taken, parent, done = 0, [], [], 0, 0

    def read(count):
        terms = {"done": done, "cursor": done + len(taken), "count": count, "last": False}
        read_handoff(store, str(parent), b"%d" % parent, **terms)  # This reply is lost.
        page = read_handoff(store, str(parent), b"%d" % parent, **terms)
        assert page.position == terms["cursor"]
        taken.extend(map(int, page.items))
        return page.left

    def begin():
        store.join(Application(b"%d" % parent, timeout=60))
        read(0)

    begin()
    for step, count in steps:
        if step == "push":
            client.rpush(handoff_key(store.keys, str(parent)), *range(pushed, pushed + count))
            pushed += count
        elif step == "read":
            read(count)
        elif step == "finish":
            done += len(taken[:count])
            finished += taken[:count]
            del taken[:count]
            read(0)
        else:
            dismiss(store, b"%d" % parent, died=True)
            parent, done = parent + 1, 0
            taken.clear()
            begin()
    while read(500):
        pass
    assert sorted(finished + taken) == list(range(pushed))


def test_a_live_parents_items_are_left_to_it(fleet):
    store = fleet.store("tree")
    terms = {"done": 0, "cursor": 0, "count": 10, "last": False}
    for name in ("a", "b"):
        store.join(Application(name.encode(), timeout=60))
        read_handoff(store, name, name.encode(), **terms)
    store.client.rpush(handoff_key(store.keys, "a"), "item")
    assert read_handoff(store, "b", b"b", **terms).items == []
    assert read_handoff(store, "a", b"a", **terms).items == [b"item"]


def test_items_left_behind_wait_for_a_parent_that_takes_them_unless_the_run_is_flushed(fleet):
    store, key = fleet.store("tree"), handoff_key(fleet.store("tree").keys, "a")
    store.join(Application(b"a", timeout=60))
    read_handoff(store, "a", b"a", done=0, cursor=0, count=0, last=False)
    store.client.rpush(key, "item")
    assert reopen(store, takes_items=True, flush=True) == ("open", "")
    dismiss(store, b"a", died=False)
    assert reopen(store, takes_items=False, flush=False) == ("left", "")
    assert store.client.llen(key) == 1
    reopen(store, takes_items=True, flush=True)
    assert store.client.llen(key) == 0


def changes(workers, *, room=1, asked=0, queued=True, ready=False):
    """What a pool that stays like this for 4 seconds is told."""
    sizer, terms = Sizer(), {"room": room, "asked": asked, "queued": queued, "ready": ready}
    return {sizer.decide(tenths / 10, workers, **terms) for tenths in range(40)} - {0}


def test_a_pool_grows_only_if_all_are_saturated_and_there_is_work_and_room():
    strained, full = Report(b"id", strain=0.9), Report(b"id", fullness=1, hungry=False)
    waiting = Report(b"id", strain=0.1, fullness=0.5)
    assert changes([strained]) == changes([strained, full], ready=True) == {1}
    assert not changes([strained], room=0)
    assert not changes([strained], queued=False)
    assert not changes([full])
    assert not changes([strained, waiting], ready=True)
    assert not changes([strained, Report()], ready=True)
    assert changes([waiting], asked=5, room=2) == {2}


def test_a_pool_shrinks_to_one_worker_and_no_further():
    idle = Report(b"id", strain=0.02)
    assert changes([idle, idle], queued=False) == {-1}
    assert not changes([idle], queued=False)
    assert not changes([idle, Report(b"id", strain=0.6)], queued=False)


def test_outside_a_pool_there_is_no_sibling_to_be_had():
    assert request_sibling() is False
