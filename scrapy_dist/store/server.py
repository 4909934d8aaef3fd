"""What the Redis server says of itself."""

from dataclasses import dataclass
from typing import cast

from redis import Redis
from redis.exceptions import ResponseError

from scrapy_dist.errors import DistError


@dataclass
class Server:
    """A field is None where the server will not say, as managed services often do."""

    version: str | None
    cluster: bool
    evicting_policy: str | None  # Set only if the policy can evict keys that have no TTL.
    persistent: bool | None

    def check(self) -> None:
        if self.version and int(self.version.split(".")[0]) < 7:
            raise DistError(f"Redis {self.version} is too old: scrapy-dist needs 7.0 or later.")
        if self.cluster:
            raise DistError("This is a Redis Cluster node; scrapy-dist needs a standalone server.")
        if self.evicting_policy:
            raise DistError(
                f"Redis's maxmemory-policy is {self.evicting_policy}, which can delete the queue"
                " when memory runs short. Fix it with: CONFIG SET maxmemory-policy noeviction"
            )


def inspect_server(client: Redis) -> Server:
    try:
        info = client.info()
    except ResponseError:
        info = {}
    policy = info.get("maxmemory_policy", "")
    return Server(
        version=str(info["redis_version"]) if "redis_version" in info else None,
        cluster=bool(info.get("cluster_enabled")),
        evicting_policy=policy if info.get("maxmemory") and policy.startswith("allkeys") else None,
        persistent=bool(info.get("aof_enabled")) or _takes_snapshots(client),
    )


def _takes_snapshots(client: Redis) -> bool | None:
    try:
        return bool(cast("dict[str, str]", client.config_get("save")).get("save"))
    except ResponseError:
        return None
