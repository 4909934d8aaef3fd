BOT_NAME = "bookshop"
SPIDER_MODULES = ["bookshop.spiders"]

# With no REDIS_URL, scrapy-dist runs a private Redis server with its data in .scrapy/.
ADDONS = {"scrapy_dist.Addon": 100}

ITEM_PIPELINES = {"bookshop.pipelines.SqlitePipeline": 300}
SQLITE_PATH = "output/books.sqlite"
FEED_MODE = "append"

ROBOTSTXT_OBEY = True
# For all workers together. The demo site is our own, so it can take this many.
CONCURRENT_REQUESTS_PER_DOMAIN = 32

TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
