"""How much memory a crawl takes. None where the server will not say."""

from typing import Any

from redis import Redis, RedisCluster
from redis.exceptions import ResponseError

from scrapy_dist.store.crawl import Store
from scrapy_dist.store.keys import PARTITION_KEYS
from scrapy_dist.store.seen import read_seen
from scrapy_dist.store.status import seed_keys

_SAMPLES = 100


def crawl_bytes(store: Store) -> int | None:
    """Redis's estimate from samples, with the items, seeds and stats."""
    keys = {place.keys[name] for place in store.places for name in PARTITION_KEYS}
    keys |= {store.keys.items, store.keys.stats, *seed_keys(store)}
    seen = read_seen(store)
    in_segments = seen.bytes if seen.kind != "exact" or seen.ttl else 0
    try:
        with store.client.pipeline(transaction=False) as pipeline:
            for key in keys:
                pipeline.memory_usage(key, samples=_SAMPLES)
            return in_segments + sum(size or 0 for size in pipeline.execute())
    except ResponseError:
        return None


def server_bytes(client: Redis | RedisCluster) -> tuple[int | None, int | None]:
    """What is used, and the limit. Of a Cluster, those of its fullest primary."""
    try:
        infos = [node.info("memory") for node in primaries(client)]
    except ResponseError:
        return None, None
    used, limit = max(
        ((info.get("used_memory", 0), info.get("maxmemory", 0)) for info in infos),
        key=lambda pair: (pair[1] and pair[0] / pair[1], pair[0]),
    )
    return used or None, limit or None


def primaries(client: Any) -> list[Redis]:
    if isinstance(client, RedisCluster):
        cluster: Any = client
        return [cluster.get_redis_connection(node) for node in cluster.get_primaries()]
    return [client]
