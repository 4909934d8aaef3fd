"""How long a process that is starting waits for Redis."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from redis import Redis, exceptions
from redis.cluster import RedisCluster

from scrapy_dist.connection.trouble import address
from scrapy_dist.signalled import watch_for_signal

logger = logging.getLogger(__name__)

T = TypeVar("T")

STARTING = 2  # Redis may be starting along with this process.
_RECOVERING = 60  # By default, sentinels take 30 s to notice a failure.

_OUTAGES = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.ClusterDownError,
    exceptions.SlotNotCoveredError,
    exceptions.TryAgainError,
    exceptions.AskError,
)


def despite_outages(client: Redis, call: Callable[[], T]) -> T:
    """Repeats `call` through a failover, but gives up soon on an address that may be wrong."""
    began, told, signalled = time.monotonic(), False, watch_for_signal()
    while True:
        try:
            return call()
        except exceptions.AuthenticationError:
            raise
        except _OUTAGES as error:
            waited = time.monotonic() - began
            if signalled() or waited > (_RECOVERING if _may_recover(client, error) else STARTING):
                raise
            if waited > STARTING and not told:
                logger.warning(
                    "Redis at %s is not available: %s. Waiting up to %d s for it to recover.",
                    *(address(client), str(error).rstrip("."), _RECOVERING),
                )
                told = True
        time.sleep(0.1)


def _may_recover(client: Redis, error: Exception) -> bool:
    # There is no client of a cluster until one of its nodes has answered.
    if isinstance(client, RedisCluster) or isinstance(error, exceptions.BusyLoadingError):
        return True
    sentinels = client.connection_pool.connection_kwargs.get("sentinels")
    return bool(sentinels and sentinels.have_answered)
