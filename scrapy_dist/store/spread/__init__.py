"""A crawl whose hosts and seen-set are spread over partitions, as on Redis Cluster.

To a worker it looks like one server. docs/cluster.md describes the protocol.
"""

from collections.abc import Generator
from typing import Any, TypeVar

from scrapy_dist.store.transport import Call

T = TypeVar("T")

Rounds = Generator[list[Call], list[Any], T]
"""Yields calls that can go together, and is sent their results. Each round is safe to repeat."""
