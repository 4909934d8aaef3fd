import scrapy

from scrapy_dist.spiders import RedisSpider
from tests.project.spiders.base import SITE, path_of


class Tagging:
    async def process_start(self, start):
        async for request in start:
            if "/dropped" not in request.url:
                request.headers["X-Start"] = "seen"
                yield request


class Sown(RedisSpider):
    name = "sown"
    redis_key = ["urgent", "%(name)s:later"]
    max_idle_time = 0.1
    custom_settings = {"SPIDER_MIDDLEWARES": {Tagging: 1}}

    def make_request_from_data(self, data):
        if data == b"broken":
            raise KeyError("of the spider's own")
        if data == b"pair":
            return [scrapy.Request(f"{SITE}/pair/{number}") for number in range(2)]
        return super().make_request_from_data(data)

    def parse(self, response):
        pass

    def other(self, response, word):
        yield {"path": path_of(response), "word": word, "tag": response.meta["tag"]}

    def failed(self, failure):
        yield {"failed": path_of(failure.request)}

    def _private(self, response):
        pass


class LateKey(RedisSpider):
    name = "late_key"

    def __init__(self, key="late", **kwargs):
        super().__init__(**kwargs)
        self.redis_key = key
