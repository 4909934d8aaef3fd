"""The seen-set under another scheduler, which needs each answer at once."""

import logging
import time
from typing import Any

from redis.exceptions import RedisError
from scrapy import Request

from scrapy_dist.worker.filtering import RecentSet
from scrapy_dist.worker.forgetting import Forgetting
from scrapy_dist.worker.member import Member
from scrapy_dist.worker.seen_keys import SeenKeys

logger = logging.getLogger(__name__)

_RETRY_AFTER = 5


class StandaloneFilter:
    """Without a member, as under `scrapy parse`, it knows only what this process has seen."""

    def __init__(self, member: Member | None, dupefilter: Any) -> None:
        self._member = member
        self._known = RecentSet()
        self._calls = 0
        self._failed_at: float | None = None
        if member:
            self._stored_as = SeenKeys(member.store, member.crawler, dupefilter)
            member.parts.append(Forgetting(member, self._known.clear, polls=True))

    def see(self, fingerprint: bytes, request: Request) -> bool:
        if self._known.see(fingerprint):
            return True
        resting = self._failed_at and time.monotonic() - self._failed_at < _RETRY_AFTER
        if self._member is None or resting:
            return False
        self._calls += 1
        try:
            key = self._stored_as(fingerprint, request)
            call = {"fingerprint": key, "worker": self._member.id, "number": self._calls}
            seen = bool(self._member.store.partition_of_key(key).call("see", **call))
        except RedisError as error:
            # A page fetched twice is better than one that is lost.
            if self._failed_at is None:
                logger.warning(
                    "Filtering by this worker's own memory until Redis is back: %s", error
                )
            self._failed_at = time.monotonic()
            return False
        self._failed_at = None
        return seen
