"""What a crawl records of a migration from scrapy-redis."""

from typing import cast

from scrapy_dist.store.crawl import Store


def migrated_run(store: Store) -> int | None:
    """The run into which a scrapy-redis crawl was carried, if one was."""
    run = cast("bytes | None", store.client.hget(store.keys["meta"], "migrated"))
    return None if run is None else int(run)


def note_migration(store: Store, run: int) -> None:
    store.client.hset(store.keys["meta"], "migrated", str(run))


def has_inherited_seen(store: Store) -> bool:
    return bool(store.client.hexists(store.keys["seen"], "inherited"))
