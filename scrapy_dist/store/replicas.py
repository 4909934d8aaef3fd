"""How many replicas a write waits for."""

import time
from dataclasses import dataclass
from typing import Any

from redis import Redis
from redis.exceptions import ResponseError

_RECOUNT_AFTER = 1
_MISSED_FOR = 5  # A replica that has gone may be taking over, and then writes here are lost.


@dataclass
class _Count:
    awaited: int
    counted_at: float
    short_since: float | None = None


class Replicas:
    """As many as asked for, but no more than are connected: a new primary may have none."""

    def __init__(self, wanted: int) -> None:
        self._wanted = wanted
        self._counts: dict[Redis, _Count] = {}

    def awaited(self, server: Redis) -> int:
        if not self._wanted:
            return 0
        count, now = self._counts.get(server), time.monotonic()
        if count is None or now - count.counted_at > _RECOUNT_AFTER:
            online = min(self._online(server), self._wanted)
            if count and online < count.awaited:
                count.counted_at, count.short_since = now, count.short_since or now
                if now - count.short_since < _MISSED_FOR:
                    return count.awaited
            count = self._counts[server] = _Count(online, now)
        return count.awaited

    def _online(self, server: Redis) -> int:
        try:
            info = server.info("replication")
        except ResponseError:  # Managed services may deny it.
            confirmed: Any = server.wait(self._wanted, 100)
            return int(confirmed)
        return sum(isinstance(row, dict) and row.get("state") == "online" for row in info.values())
