"""Whether a Redis is fit for crawling."""

import os
import statistics
import time
from dataclasses import dataclass, replace

from redis import Redis
from redis.exceptions import ResponseError
from rich.filesize import decimal

from scrapy_dist.connection import address
from scrapy_dist.errors import DistError
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.keys import Keys
from scrapy_dist.store.memory import primaries, server_bytes
from scrapy_dist.store.server import Server, inspect_server
from scrapy_dist.store.steering import steer

_PINGS = 21
_FAR = 0.05
_NEARLY_FULL = 0.8
_UNKNOWN = "The server will not say. Make sure that "


@dataclass
class Check:
    name: str
    result: str  # ok, warn or fail
    detail: str


def examine(client: Redis, keys: Keys) -> list[Check]:
    """It writes nothing."""
    server = inspect_server(client)
    sound = replace(server, version=None, evicting_policy=None)
    connection = _admission("connection", sound, address(client))
    if connection.result == "fail":
        return [connection]
    version = _admission("version", replace(sound, version=server.version), str(server.version))
    eviction = _admission("eviction", replace(server, version=None), "No state can be evicted.")
    if not server.version:
        version = Check("version", "warn", _UNKNOWN + "it is 7.0 or later.")
        eviction = Check("eviction", "warn", _UNKNOWN + "maxmemory-policy is noeviction.")
    return [
        *(connection, version, _persistence(client, server), eviction),
        *(_memory(client), _scripts(client, keys), _latency(client)),
    ]


def _admission(name: str, server: Server, detail: str) -> Check:
    """By the rule that refuses a worker."""
    try:
        server.check()
    except DistError as error:
        return Check(name, "fail", str(error))
    return Check(name, "ok", detail)


def _persistence(client: Redis, server: Server) -> Check:
    fix = "Set `appendonly yes` in its configuration."
    if server.persistent is False:
        return Check("persistence", "warn", f"None: a restart loses every crawl. {fix}")
    if not server.version or not server.persistent:
        return Check("persistence", "warn", _UNKNOWN + "it keeps an append-only file.")
    infos = [node.info("persistence") for node in primaries(client)]
    for name in ("aof_last_write_status", "rdb_last_bgsave_status"):
        if any(info.get(name) == "err" for info in infos):
            return Check("persistence", "fail", f"Redis cannot write to its disk ({name}).")
    if all(info.get("aof_enabled") for info in infos):
        return Check("persistence", "ok", "An append-only file.")
    return Check("persistence", "warn", f"Only snapshots: a crash loses all since the last. {fix}")


def _memory(client: Redis) -> Check:
    used, limit = server_bytes(client)
    if not used:
        return Check("memory", "warn", _UNKNOWN + "it has room.")
    if not limit:
        return Check("memory", "ok", f"{decimal(used)} used, and no limit.")
    detail = f"{decimal(used)} of {decimal(limit)} used."
    if used < _NEARLY_FULL * limit:
        return Check("memory", "ok", detail)
    return Check("memory", "warn" if used < limit else "fail", f"{detail} When full, crawls wait.")


def _scripts(client: Redis, keys: Keys) -> Check:
    """A script that may write, on a crawl that does not exist, all under DIST_PREFIX."""
    keys = replace(keys, job=os.urandom(8).hex(), queue_name=None, seen_name=None)
    keys = replace(keys, stats=keys["stats"], items=keys["items"], seeds=())
    try:
        steer(Store(client, keys), "notify")
    except ResponseError as error:
        return Check("scripts", "fail", f"Redis refuses them: {error}")
    return Check("scripts", "ok", "They may run, and write.")


def _latency(client: Redis) -> Check:
    slowest = max(
        statistics.median(_ping(node) for _ in range(_PINGS)) for node in primaries(client)
    )
    detail = f"{slowest * 1000:.2f} ms a round trip."
    if slowest < _FAR:
        return Check("latency", "ok", detail)
    return Check("latency", "warn", f"{detail} Each level of links waits for at least one.")


def _ping(client: Redis) -> float:
    began = time.perf_counter()
    client.time()  # Which a worker's user may run, unlike PING.
    return time.perf_counter() - began
