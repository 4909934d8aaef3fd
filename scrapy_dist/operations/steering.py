"""Pausing, limiting and stopping a run. Workers are woken, and follow at once."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from w3lib.url import safe_url_string

from scrapy_dist.errors import DistError
from scrapy_dist.operations.hosts import Host, read_host
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.hosts import read_hosts
from scrapy_dist.store.steering import steer, steer_host
from scrapy_dist.worker.politeness import host_name

MAX_DELAY = 86_400
MAX_CONCURRENCY = 100_000

_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?(/.*)?")


def pause(store: Store) -> bool:
    """False if it was paused already."""
    return _checked(store, steer(store, "pause"))


def resume(store: Store) -> bool:
    """False if it was not paused. Hosts that were paused one by one stay so."""
    return _checked(store, steer(store, "resume"))


def stop(store: Store) -> bool:
    """Tells every worker to finish its downloads and leave. False if there is none."""
    return steer(store, "stop") == "done"


def pause_host(store: Store, host: str) -> Host:
    return _change(store, host, paused=True)


def resume_host(store: Store, host: str) -> Host:
    return _change(store, host, paused=False)


def set_limit(
    store: Store, host: str, *, concurrency: int | None = None, delay: float | None = None
) -> Host:
    """What is None stays as it is."""
    if concurrency is not None and not 1 <= concurrency <= MAX_CONCURRENCY:
        raise DistError(
            f"The concurrency must be from 1 to {MAX_CONCURRENCY}, not {concurrency}."
            " To fetch nothing from a host, pause it."
        )
    if delay is not None and not 0 <= delay <= MAX_DELAY:
        raise DistError(f"The delay must be from 0 to {MAX_DELAY} seconds, not {delay:g}.")
    given = {"concurrency": concurrency, "delay": delay}
    return _change(store, host, **{k: value for k, value in given.items() if value is not None})


def clear_limit(store: Store, host: str) -> Host:
    return _change(store, host, clear=True)


def slot_name(store: Store, given: str) -> bytes:
    """The download slot of this exact name, or else that of the host or URL as people type it."""
    exact = host_name(given)
    if any(each["known"] for each in read_hosts(store.partition_of_host(exact), [exact])):
        return exact
    if not (given := given.strip()):
        raise DistError("The host's name is empty.")
    if "://" in given or _HOST_AND_PORT.fullmatch(given):
        with suppress(ValueError):
            url = safe_url_string(given if "://" in given else f"http://{given}")
            return host_name(urlsplit(url).hostname or given)
    return host_name(given)


def _change(store: Store, given: str, **changes: float) -> Host:
    name = slot_name(store, given)
    _checked(store, steer_host(store, name, **changes))
    host = read_host(store, name)
    assert host
    return host


def _checked(store: Store, outcome: str) -> bool:
    if outcome in ("new", "ended"):
        how = "has not started" if outcome == "new" else "has ended"
        raise DistError(f"The crawl of {store.keys.spider} {how}, so there is nothing to steer.")
    return outcome == "done"
