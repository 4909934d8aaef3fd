import json

import scrapy
from scrapy import signals
from scrapy_redis import connection, defaults
from scrapy_redis.dupefilter import RFPDupeFilter
from scrapy_redis.pipelines import RedisPipeline


class Product(scrapy.Item):
    url = scrapy.Field()
    kind = scrapy.Field()
    note = scrapy.Field()


def serialize(item):
    return json.dumps(dict(item), sort_keys=True, ensure_ascii=False)


class SessionFilter(RFPDupeFilter):
    def request_fingerprint(self, request):
        return super().request_fingerprint(request.replace(url=request.url.partition("?sid")[0]))

    def request_seen(self, request):
        if request.url.endswith("/always"):
            return False
        return request.url.endswith("/never") or super().request_seen(request)


class OwnSetFilter(RFPDupeFilter):
    def __init__(self, server, key, debug=False):
        self.server, self.key = server, key

    def request_seen(self, request):
        return not self.server.sadd(self.key, request.url)

    def log(self, request, spider):
        pass


class ByKind(RedisPipeline):
    def item_key(self, item, spider):
        return f"{super().item_key(item, spider)}:{item['kind']}"

    def _process_item(self, item, spider):
        self.server.incr("count")
        return super()._process_item(item, spider)


class Archive(RedisPipeline):
    """Writes to another database."""

    @classmethod
    def from_crawler(cls, crawler):
        server = connection.get_redis(host="127.0.0.1", port=crawler.settings["REDIS_PORT"], db=3)
        return cls(server, key=defaults.PIPELINE_KEY)

    def process_item(self, item, spider):
        return super().process_item(item, spider)


class Urls(RedisPipeline):
    def __init__(self, server, **options):
        self.server, self.key = server, "urls"
        self.serialize = lambda item: item["url"]

    def process_item(self, item, spider):
        return super().process_item(item, spider)


class CloseWhenIdle:
    def __init__(self, crawler):
        self.crawler = crawler
        self.count = 0
        crawler.signals.connect(self.idle, signals.spider_idle)

    from_crawler = classmethod(lambda cls, crawler: cls(crawler))

    def idle(self, spider):
        self.count = 0 if spider.server.exists(spider.redis_key) else self.count + 1
        spider.logger.info("idle signal %d", self.count)
        if self.count == 2:
            self.crawler.engine.close_spider(spider, "long idle")
