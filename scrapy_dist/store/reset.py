"""Deletes a crawl. Redis frees the memory in the background, so no call is slow."""

from typing import cast

from scrapy_dist.errors import DistError
from scrapy_dist.store import scripts
from scrapy_dist.store.contents import Contents
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.keys import CLOSED
from scrapy_dist.store.status import Survey

_SEED_STEP = 500

WORKERS_ALIVE = (
    "Workers of this crawl are running. Stop them first, with `scrapy dist stop`. One that was"
    " killed counts until DIST_WORKER_TIMEOUT has passed."
)


def reset(store: Store, *, items: bool = False, seeds: bool = False) -> None:
    """Items and seeds stay unless asked for. So does a seen-set that another crawl uses."""
    contents, keys = Contents(store), store.keys
    survey = survey_unless_closed(store)
    unfetched = survey is None or survey.total("queued") + survey.total("in_flight") > 0
    close(store)
    last = [keys["drawn"].encode(), keys["meta"].encode()]
    keeps_seen = contents.shares_seen()
    for key in contents.find() + contents.find_drafts():
        if not (
            key in last
            or (key == keys.items.encode() and not items)
            or (contents.holds_seeds(key) and not seeds)
            or (contents.is_seen(key) and keeps_seen)
        ):
            store.client.unlink(key)
    if unfetched and not seeds:
        _return_drawn_seeds(store)
    for key in last:
        store.client.unlink(key)


def survey_unless_closed(store: Store) -> Survey | None:
    """None if a reset or restore was cut short."""
    if store.client.hget(store.keys["meta"], "format") == CLOSED.encode():
        return None
    return Survey(store)


def close(store: Store, *, only_new: bool = False) -> None:
    """No worker can join from now on, until home's `meta` is deleted or replaced."""
    outcome = store.call("close", closed=CLOSED, only_new=only_new)
    if outcome == b"workers":
        raise DistError(WORKERS_ALIVE)
    if outcome == b"exists":
        raise DistError("This crawl has been started meanwhile. Nothing was changed.")


def _return_drawn_seeds(store: Store) -> None:
    """Seeds that were taken but never fetched go back in their order, as for a new run."""
    drawn = store.keys["drawn"]
    while step := cast("list[bytes]", store.client.zrevrange(drawn, 0, _SEED_STEP - 1)):
        with store.client.pipeline(transaction=False) as pipeline:
            for _, key, type_, data, score in map(scripts.unpack, step):
                if type_ == b"zset":
                    pipeline.zadd(key, {data: score})
                else:
                    (pipeline.lpush if type_ == b"list" else pipeline.sadd)(key, data)
            pipeline.execute()
        store.client.zremrangebyrank(drawn, -len(step), -1)
