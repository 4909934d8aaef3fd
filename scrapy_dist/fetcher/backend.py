"""The Redis that a fetch uses, and taking a name on it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from redis import Redis
from scrapy.settings import Settings

from scrapy_dist.config import read_config
from scrapy_dist.connection import address, explained, is_embedded, store_client
from scrapy_dist.embedded.server import temporary_server
from scrapy_dist.errors import DistError
from scrapy_dist.fetcher.settings import GIVEN, SPIDER, terms_of
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.fetches import FetchStore
from scrapy_dist.store.server import inspect_server


def fetch_store(client: Redis, settings: Settings, token: str = "") -> FetchStore:
    return FetchStore(Store(client, read_config(settings, SPIDER).keys), token)


def lease_of(settings: Settings) -> float:
    """How long a fetch outlasts the silence of its owner."""
    return read_config(settings, SPIDER).worker_timeout


@contextmanager
def private_redis(settings: Settings) -> Iterator[str]:
    """Points `settings` at a temporary server, if nobody could join anyway. Gives its directory."""
    if settings.get("DIST_JOB") or not is_embedded(settings):
        yield ""
        return
    with temporary_server() as (socket, directory):
        settings.set("REDIS_URL", f"unix://{socket}", GIVEN)
        yield str(directory)


@contextmanager
def connected(settings: Settings) -> Iterator[Redis]:
    with store_client(settings) as client, explained(client):
        inspect_server(client).check()
        yield client


def claim(fetch: FetchStore, settings: Settings) -> None:
    """An earlier owner that was killed keeps the name until its lease runs out."""
    lease = lease_of(settings)
    deadline = time.monotonic() + lease + 0.5
    while not fetch.claim(lease, terms_of(settings)):
        if time.monotonic() > deadline:
            raise DistError(
                f"A fetch named {settings['DIST_JOB']!r} is running on Redis at"
                f" {address(fetch.store.client)}. Set another DIST_JOB, or help it with"
                " `scrapy dist fetch --join`."
            )
        time.sleep(0.1)


def sweep(fetch: FetchStore) -> None:
    """Delete what is left of fetches whose processes all died at once."""
    for job in fetch.some_jobs():
        names = Settings({"DIST_PREFIX": fetch.store.keys.prefix, "DIST_JOB": job})
        fetch_store(fetch.store.client, names).release()
