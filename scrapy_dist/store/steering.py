"""The operator's orders. Each returns the outcome that its script describes."""

from typing import Literal

from scrapy_dist.store.crawl import Store

Order = Literal["pause", "resume", "stop", "notify"]


def steer(store: Store, order: Order) -> str:
    return str(store.call("steer", order=order).decode())


def steer_host(store: Store, host: bytes, **changes: float) -> str:
    """`changes` are the inputs of steer_host.lua."""
    store.partition_of_host(host).call("steer_host", host=host, **changes)
    return steer(store, "notify")
