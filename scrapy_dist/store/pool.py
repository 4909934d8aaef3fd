"""The calls that a pool's parent makes."""

from typing import NamedTuple

from scrapy_dist.store.crawl import Store
from scrapy_dist.store.keys import Keys

_REGISTRY = "pools"  # For each list of items, its parent and the position of its head.


class Page(NamedTuple):
    position: int
    items: list[bytes]
    left: int


def handoff_key(keys: Keys, pool: str) -> str:
    """The list on which a pool's workers put items for their parent."""
    return keys[f"handoff:{pool}"]


def read_handoff(
    store: Store, pool: str, owner: bytes, *, done: int, cursor: int, count: int, last: bool
) -> Page:
    """Drops the items before `done`, and reads from `cursor` on."""
    names = {"registry": store.keys[_REGISTRY], "key": handoff_key(store.keys, pool)}
    return Page(
        *store.call(
            "handoff", **names, owner=owner, done=done, cursor=cursor, count=count, last=last
        )
    )


def reopen(store: Store, *, takes_items: bool, flush: bool) -> tuple[str, str]:
    registry = store.keys[_REGISTRY]
    outcome, reason = store.call("reopen", registry=registry, takes_items=takes_items, flush=flush)
    return outcome.decode(), reason.decode()


def dismiss(store: Store, worker: bytes, *, died: bool) -> None:
    store.call("dismiss", worker=worker, died=died)


def has_ready_work(store: Store) -> bool:
    """Whether a request waits that host limits would let one more worker fetch now."""
    return any(store.client.exists(each.keys["ready"]) for each in store.partitions)
