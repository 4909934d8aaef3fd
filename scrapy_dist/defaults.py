"""Default values, under the names that scrapy-redis projects import."""

from typing import Any

from redis import Redis

REDIS_CLS = Redis
REDIS_ENCODING = "utf-8"
REDIS_PARAMS: dict[str, Any] = {"socket_timeout": 30, "socket_connect_timeout": 30}
REDIS_CONCURRENT_REQUESTS = 16

START_URLS_KEY = "%(name)s:start_urls"
START_URLS_AS_SET = False
START_URLS_AS_ZSET = False
MAX_IDLE_TIME = 0

PIPELINE_KEY = "%(spider)s:items"
STATS_KEY = "%(spider)s:stats"
DUPEFILTER_KEY = "dupefilter:%(timestamp)s"

SCHEDULER_PERSIST = False
SCHEDULER_QUEUE_KEY = "%(spider)s:requests"
SCHEDULER_QUEUE_CLASS = "scrapy_dist.queue.PriorityQueue"
SCHEDULER_DUPEFILTER_KEY = "%(spider)s:dupefilter"
SCHEDULER_DUPEFILTER_CLASS = "scrapy_dist.dupefilter.RFPDupeFilter"
