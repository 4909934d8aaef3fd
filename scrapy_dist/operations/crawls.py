"""Which crawls a Redis has."""

import re
from dataclasses import dataclass, replace
from urllib.parse import unquote

from redis import Redis
from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader

from scrapy_dist.config import read_config
from scrapy_dist.errors import DistError
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.keys import Keys, pattern
from scrapy_dist.store.status import Survey

_TAG = re.compile(r"\{([^:@]+)(?::([^:@]+))?(?:@([^:@]+))?:0\}:meta$")


@dataclass
class Crawl:
    spider: str
    job: str | None
    queue: str | None  # Its SCHEDULER_QUEUE_KEY, unless that is the usual one.
    state: str
    workers: int
    queued: int
    in_flight: int
    failed: int


def exists(store: Store) -> bool:
    """Whether Redis has a run, seeds or items under this name."""
    keys = store.keys
    return any(store.client.exists(key) for key in (keys["meta"], keys.items, *keys.seeds))


def find_crawls(client: Redis, settings: Settings) -> list[Store]:
    """Those under DIST_PREFIX, in order of name. This scans all of the server's keys."""
    prefix = read_config(settings, "any").keys.prefix
    metas = set(client.scan_iter(pattern(prefix + ":{") + ":0}:meta", count=1000))
    stores = []
    for meta in sorted(metas):
        if tag := _TAG.match(meta.decode(errors="replace"), len(prefix) + 1):
            spider, job, queue = (part and unquote(part) for part in tag.groups())
            keys = replace(_keys(settings, spider, job), prefix=prefix, queue_name=queue)
            stores.append(Store(client, keys))
    return stores


def list_crawls(client: Redis, settings: Settings) -> list[Crawl]:
    return [summarize(store) for store in find_crawls(client, settings)]


def summarize(store: Store) -> Crawl:
    keys = store.keys
    try:
        survey = Survey(store)
    except DistError:  # Another version's, or half reset. It must not hide the others.
        return Crawl(keys.spider, keys.job, keys.queue_name, "unreadable", 0, 0, 0, 0)
    counts = (survey.total(name) for name in ("queued", "in_flight", "failed"))
    return Crawl(keys.spider, keys.job, keys.queue_name, survey.state, len(survey.live), *counts)


def _keys(settings: Settings, spider: str, job: str | None) -> Keys:
    """A spider of this project may name keys of its own."""
    loader, settings = get_spider_loader(settings), settings.copy()
    settings.frozen = False
    spidercls = loader.load(spider) if spider in loader.list() else None
    if spidercls:
        spidercls.update_settings(settings)
    settings.set("DIST_JOB", job, "cmdline")
    return read_config(settings, spider, spidercls).keys
