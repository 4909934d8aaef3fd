import os

BOT_NAME = "benchmarks"
SPIDER_MODULES = ["benchmarks.spiders"]
USER_AGENT = os.environ.get("WORKER_NAME", "benchmark")
LOG_LEVEL = "INFO"
FEED_MODE = "append"
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
CONCURRENT_REQUESTS = 32
CONCURRENT_REQUESTS_PER_DOMAIN = 32

match os.environ.get("SYSTEM", "scrapy-dist"):
    case "scrapy-dist":
        ADDONS = {"scrapy_dist.Addon": 100}
    case "scrapy-redis":
        # Its fastest set-up: a list for a queue, and no stats collector.
        SCHEDULER = "scrapy_redis.scheduler.Scheduler"
        DUPEFILTER_CLASS = "scrapy_redis.dupefilter.RFPDupeFilter"
        SCHEDULER_QUEUE_CLASS = "scrapy_redis.queue.LifoQueue"
