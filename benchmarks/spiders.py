import scrapy

from tests.project.spiders import core
from tests.project.spiders.base import SITE


class Links(scrapy.Spider):
    """Starts at /0 to /<starts - 1> and follows every link."""

    name = "links"
    starts = 1

    async def start(self):
        for number in range(int(self.starts)):
            yield scrapy.Request(f"{SITE}/{number}", dont_filter=True)

    def parse(self, response):
        yield {"url": response.url}
        for href in response.xpath("//a/@href").getall():
            yield scrapy.Request(response.urljoin(href))


class Docs(core.Docs):
    pass
