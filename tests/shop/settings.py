import os

BOT_NAME = "shop"
SPIDER_MODULES = ["shop.spiders"]

SCHEDULER = "scrapy_redis.scheduler.Scheduler"
DUPEFILTER_CLASS = "scrapy_redis.dupefilter.RFPDupeFilter"
SCHEDULER_QUEUE_CLASS = "scrapy_redis.queue.SpiderPriorityQueue"
SCHEDULER_SERIALIZER = "scrapy_redis.picklecompat"
SCHEDULER_PERSIST = True
MAX_IDLE_TIME_BEFORE_CLOSE = 1

REDIS_HOST = "127.0.0.1"
REDIS_PORT = os.environ["SHOP_REDIS_PORT"]
REDIS_DB = 2
REDIS_PARAMS = {"redis_cls": "redis.StrictRedis", "retry_on_timeout": True}
ITEM_PIPELINES = {"scrapy_redis.pipelines.RedisPipeline": 400}

CONCURRENT_REQUESTS = 4
LOG_LEVEL = "INFO"
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
