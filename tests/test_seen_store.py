"""The seen-set's scripts, with DIST_SEEN and DIST_SEEN_TTL."""

import random
from dataclasses import replace

import pytest

from scrapy_dist.store import scripts
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.seen import forget, read_seen
from tests.support.actor import Actor, key, open_store, push
from tests.support.waiting import wait_for

KINDS = ["exact", "bloom"]


@pytest.fixture
def store(redis):
    return open_store(redis)


def random_keys(count, seed=1):
    rng = random.Random(seed)
    return [rng.randbytes(10) for _ in range(count)]


def add(actor, keys):
    for first in range(0, len(keys), 2000):
        actor.exchange(("inherit", keys[first : first + 2000], []))
    actor.store.client.hdel(actor.store.keys["seen"], "inherited")  # It was no migration.


def duplicates(actor, keys):
    """Pushes them, and returns those that were turned down."""
    verdicts = actor.exchange(*(push(b"", fingerprint=each) for each in keys)).verdicts
    return [keys[number - 1] for number in verdicts]


def segment_keys(store):
    return sorted(store.client.scan_iter(store.keys["seen"] + ":*"))


def end_run(actor):
    actor.exchange(("stop", "finished"), leave="stop")


def test_bloom_keeps_every_key_in_five_bytes_of_plain_strings_while_it_grows(store):
    actor, keys = Actor(store, seen="bloom"), random_keys(90_000)
    for first in range(0, len(keys), 10_000):
        add(actor, keys[first : first + 10_000])
        used = sum(store.client.memory_usage(name) for name in segment_keys(store))
        assert used <= 5 * (first + 10_000)
    assert {store.client.type(name) for name in segment_keys(store)} == {b"string"}
    add(actor, keys)
    state = read_seen(store)
    assert (state.kind, state.count, state.ttl) == ("bloom", len(keys), None)
    assert state.miss_rate == pytest.approx(3.4e-8, rel=0.1)
    assert duplicates(actor, random_keys(2000, seed=2)) == []


def test_bloom_errs_as_often_as_its_estimate_says(store):
    """With 26 of the 38 first bits alike, misses come 2**26 times as often, and can be counted."""
    actor = Actor(store, seen="bloom")
    keys = [each[:2] + b"the same" for each in random_keys(2400)]
    add(actor, keys[:400])
    before = read_seen(store).miss_rate
    missed = len(duplicates(actor, keys[400:]))
    expected = 2000 * 2**26 * (before + read_seen(store).miss_rate) / 2
    assert missed == pytest.approx(expected, rel=0.15)


def test_bloom_keeps_each_keys_bits_through_every_doubling_up_to_its_limit(store):
    """Only the first page is really split: its size is all that tells a set of the others."""

    def flipped(each, bit):  # The first two bytes give 12 bits.
        return (int.from_bytes(each) ^ 1 << 76 - bit).to_bytes(10)

    actor, bits = Actor(store, seen="bloom"), {}
    add(actor, [b"\xff" * 10])
    size_key = segment_keys(store)[0]
    for doublings, each in enumerate(random_keys(21)):
        # A key of the first page, at any size.
        each = (int.from_bytes(each) >> 25).to_bytes(10)
        bits[each] = 38 + doublings
        store.client.set(size_key, scripts.pack([2048 << doublings, 1 << doublings, 0]))
        assert duplicates(actor, [each]) == []
    assert duplicates(actor, list(bits)) == list(bits)

    store.client.set(size_key, scripts.pack([2048 << 21, 1 << 21, 0]))
    alike = [flipped(each, kept + 1) for each, kept in bits.items()]
    assert duplicates(actor, alike) == alike
    others = [flipped(each, kept) for each, kept in bits.items()]
    assert duplicates(actor, others) == []
    # The set was full, so those went to a new one.
    assert scripts.unpack(store.client.get(size_key))[0] == 2048 << 21
    assert duplicates(actor, [*bits, *others]) == [*bits, *others]
    assert all(forget(store, list(bits)))


def test_bloom_survives_keys_that_were_made_to_share_a_page(store):
    actor = Actor(store, seen="bloom")
    keys = [b"\xff" + each[1:] for each in random_keys(31_000)]
    add(actor, keys)
    assert max(map(store.client.strlen, segment_keys(store))) < 4 * 30_300
    assert duplicates(actor, keys[::50]) == keys[::50]


@pytest.mark.parametrize("ttl", [0, 1000])
@pytest.mark.parametrize("kind", KINDS)
def test_the_set_agrees_with_a_model_through_adding_and_forgetting(store, kind, ttl):
    actor, rng, model = Actor(store, seen=kind, seen_ttl=ttl), random.Random(3), set()
    # On Cluster the last two bytes are not random.
    keys = [each[:8] + b"\0\0" for each in random_keys(3000)]
    for _ in range(12):
        some = rng.sample(keys, 400)
        assert set(duplicates(actor, some)) == model & set(some)
        model |= set(some)
        some = rng.sample(keys, 50)
        assert forget(store, some) == [each in model for each in some]
        model -= set(some)
        assert read_seen(store).count == len(model)


@pytest.mark.parametrize("kind", KINDS)
def test_a_key_expires_between_one_ttl_and_a_quarter_more_and_frees_its_memory(store, kind):
    actor, ttl, accepted, keys = Actor(store, seen=kind, seen_ttl=0.6), 0.6, {}, []
    repeats = 0
    while repeats < 40:
        keys.append(key(len(keys)))
        reply = actor.exchange(*(push(b"", fingerprint=each) for each in keys))
        for number, each in enumerate(keys, 1):
            age = reply.now - accepted.get(each, 0)
            if number in reply.verdicts:
                assert age < 1.25 * ttl
            else:
                assert age >= ttl - 1e-5
                repeats += each in accepted
                accepted[each] = reply.now
    assert read_seen(store).ttl == ttl
    assert {store.client.ttl(name) for name in segment_keys(store)} == {-1}
    wait_for(lambda: actor.exchange() and not segment_keys(store), what="the keys to be deleted")
    assert read_seen(store).count == 0


def test_a_new_run_deletes_the_last_filter_in_steps_even_if_it_uses_none(store):
    first = Actor(store, seen="bloom")
    add(first, random_keys(1))
    size_key = segment_keys(store)[0]
    store.client.delete(*segment_keys(store))
    store.client.set(size_key, scripts.pack([0, 500, 0]))
    store.client.mset({b"%s:%d" % (size_key, page): "" for page in range(500, 1000)})
    end_run(first)
    second = Actor(store)
    assert [second.exchange().more for _ in range(3)] == [True, True, False]
    assert segment_keys(store) == []
    assert duplicates(second, random_keys(1)) == []
    assert read_seen(store).kind == "exact"


def test_other_settings_are_refused_while_the_set_is_in_use_or_kept(store):
    def outcome(store=store, **terms):
        admission = Actor(store, **terms).admission
        return admission.outcome, admission.detail

    terms, refused = {"seen": "bloom", "seen_ttl": 90.5}, ("seen", "bloom 90.5")
    sharing = Store(store.client, replace(store.keys, queue_name="other"))
    first = Actor(store, persist=True, **terms)
    add(first, [key(1)])
    assert outcome() == outcome(seen="bloom") == outcome(seen_ttl=90.5) == refused
    assert outcome(flush=True) == outcome(sharing, flush=True) == refused
    end_run(first)
    assert outcome(persist=True) == outcome(sharing) == refused
    second = Actor(store, persist=True, **terms)
    assert duplicates(second, [key(1), key(2)]) == [key(1)]
    end_run(second)
    assert outcome(persist=True, flush=True) == ("starts", "")
    assert outcome(**terms) == ("seen", "exact 0")


@pytest.mark.parametrize("kind", KINDS)
def test_forgetting_removes_a_migrated_key_and_rings_every_crawl_that_shares_the_set(store, kind):
    sharing = Store(store.client, replace(store.keys, queue_name="other"))
    actors = [Actor(each, seen=kind) for each in (store, sharing)]
    add(actors[0], [key("former")])
    fingerprint = key("ours") + key("other") + key("former")
    assert duplicates(actors[1], [fingerprint]) == [fingerprint]
    before = [actor.exchange().forgotten for actor in actors]
    bells = [actor.store.keys.bell(actor.id) for actor in actors]
    store.client.delete(*bells)
    assert forget(store, [fingerprint, key("new")]) == [True, False]
    assert store.client.exists(*bells) == 2
    assert all(actor.exchange().forgotten not in before for actor in actors)
    assert duplicates(actors[1], [fingerprint]) == []
