import scrapy

from tests.project.spiders import core
from tests.project.spiders.base import SITE


class Links(scrapy.Spider):
    """Starts at /0 to /<starts - 1> and follows every link."""

    name = "links"

    def __init__(self, starts=1, large_items=0):
        super().__init__(start_urls=[f"{SITE}/{number}" for number in range(int(starts))])
        self.fields = [{"n": n, "text": "words " * 160} for n in range(int(large_items))] or [{}]

    def parse(self, response):
        for fields in self.fields:
            yield {"url": response.url, **fields}
        for href in response.xpath("//a/@href").getall():
            yield scrapy.Request(response.urljoin(href))


class Docs(core.Docs):
    pass
