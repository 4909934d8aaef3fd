"""What the Redis server says of itself."""

from dataclasses import dataclass
from typing import cast

from redis import Redis, exceptions
from redis.cluster import RedisCluster

from scrapy_dist.errors import DistError
from scrapy_dist.store.misdirection import diagnose, misdirection


@dataclass
class Server:
    """A field is None where the server will not say, as managed services often do.

    For a cluster, each field is that of the primary that does worst by it.
    """

    version: str | None
    cluster: bool
    evicting_policy: str | None  # Set only if the policy can evict keys that have no TTL.
    persistent: bool | None
    misdirected: str | None = None  # What to write, if REDIS_URL does not fit this server.

    def check(self) -> None:
        if self.misdirected:
            raise DistError(self.misdirected)
        if self.version and _numbers(self.version) < [7]:
            raise DistError(f"Redis {self.version} is too old: scrapy-dist needs 7.0 or later.")
        if self.evicting_policy:
            raise DistError(
                f"Redis's maxmemory-policy is {self.evicting_policy}, which can delete the queue"
                " when memory runs short. Fix it with: CONFIG SET maxmemory-policy noeviction"
                + (" (on every node)" if self.cluster else "")
            )


def inspect_server(client: Redis) -> Server:
    if not isinstance(client, RedisCluster):
        return _inspect_one(client)
    primaries, outage = [], None
    for node in client.get_primaries():
        try:
            primaries.append(_inspect_one(client.get_redis_connection(node)))
        except (exceptions.ConnectionError, exceptions.TimeoutError) as error:
            outage = error  # Its replica may be taking over.
    if outage and not primaries:
        raise outage
    persistent = {each.persistent for each in primaries}
    return Server(
        version=min(filter(None, (each.version for each in primaries)), key=_numbers, default=None),
        cluster=True,
        evicting_policy=next(filter(None, (each.evicting_policy for each in primaries)), None),
        persistent=next((worst for worst in (False, None) if worst in persistent), True),
    )


def _inspect_one(client: Redis) -> Server:
    try:
        info = client.info()
        misdirected = misdirection(client, info)
    except exceptions.ResponseError as error:
        info, misdirected = {}, diagnose(client, error)
    policy = info.get("maxmemory_policy", "")
    return Server(
        version=str(info["redis_version"]) if "redis_version" in info else None,
        cluster=bool(info.get("cluster_enabled")),
        evicting_policy=policy if info.get("maxmemory") and policy.startswith("allkeys") else None,
        persistent=bool(info.get("aof_enabled")) or _takes_snapshots(client),
        misdirected=misdirected,
    )


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]


def _takes_snapshots(client: Redis) -> bool | None:
    try:
        return bool(cast("dict[str, str]", client.config_get("save")).get("save"))
    except exceptions.ResponseError:
        return None
