import os
import time
from urllib.parse import urlsplit

import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

from scrapy_dist.worker.waiting import sleep
from tests.project.spiders import base
from tests.project.spiders.base import SITE, path_of

# As if this host's clock were wrong.
if skew := float(os.environ.get("CLOCK_SKEW", 0)):
    _time = time.time
    time.time = lambda: _time() + skew


class Hosts(scrapy.Spider):
    """`pages` lists how many pages to fetch from 127.0.0.1, 127.0.0.2 and so on."""

    name = "hosts"
    pages = "20"
    slot = None
    think = 0
    local = False

    async def start(self):
        yield scrapy.Request(f"{SITE}/start", self.fan_out, meta={"download_slot": "start"})

    def fan_out(self, response):
        callback = (lambda response: self.parse(response)) if self.local else self.parse
        for host, count in enumerate(self.pages.split(","), 1):
            for number in range(int(count)):
                url = f"{SITE.replace('127.0.0.1', f'127.0.0.{host}')}/{number}"
                yield scrapy.Request(url, callback, meta={"download_slot": self.slot})

    async def parse(self, response):
        await sleep(float(self.think))
        yield {"url": response.url}


class Failing(scrapy.Spider):
    name = "failing"
    start_urls = [f"{SITE}/start"]
    custom_settings = {"ITEM_PIPELINES": {"tests.project.components.Picky": 1}}

    def parse(self, response):
        for path in ("/500", "/404", "/hangup", "/callback", "/pipeline", "/dropped", "/fine"):
            yield scrapy.Request(SITE + path, self.page)
        yield scrapy.Request(SITE.replace("//", "//user:hunter2@") + "/500?secret", self.page)
        yield scrapy.Request(f"{SITE}/bad-slot", self.page, meta={"download_slot": []})
        yield scrapy.Request(f"{SITE}/500?handled", self.page, errback=self.handle)
        yield scrapy.Request(f"{SITE}/500?passed-on", self.page, errback=self.pass_on)
        yield scrapy.Request(f"{SITE}/404?errback", self.page, errback=self.crash)

    def page(self, response):
        if path_of(response) == "/callback" and not os.environ.get("MENDED"):
            raise KeyError("\x1b[31m[bold]red")
        yield {"path": path_of(response)}

    def handle(self, failure):
        pass

    def pass_on(self, failure):
        return failure

    def crash(self, failure):
        raise ValueError("in the errback")


class Ruled(CrawlSpider):
    name = "ruled"
    start_urls = [f"{SITE}/0"]
    rules = [Rule(LinkExtractor())]


class Poisoned(base.Tree):
    name = "poisoned"

    def parse(self, response):
        if path_of(response) == "/3":
            os._exit(9)
        yield from super().parse(response)


class Renamed(base.Tree):
    """Loses a callback between two deployments."""

    name = "renamed"

    def parse(self, response):
        yield scrapy.Request(f"{SITE}/old", getattr(self, "old", None))
        yield scrapy.Request(f"{SITE}/new", self.new)

    def new(self, response):
        yield {"path": path_of(response)}

    if os.environ.get("OLD_CODE"):
        old = lambda self, response: None  # noqa: E731


class Unfiltered(scrapy.Spider):
    """A tree in which nothing but exact bookkeeping keeps a page from being done twice."""

    name = "unfiltered"
    start_urls = [f"{SITE}/0"]
    custom_settings = {"ITEM_PIPELINES": {"scrapy_dist.pipelines.RedisPipeline": 1}}
    linger = 0

    async def parse(self, response):
        for part in (1, 2):
            yield {"path": urlsplit(response.url).path, "part": part}
        for href in response.css("a::attr(href)").getall()[:-1]:
            yield response.follow(href, dont_filter=int(href[-1]) % 2 == 0)
        if self.linger and path_of(response).endswith("0"):
            await sleep(float(self.linger))


class Gated(base.Tree):
    """start() yields once the file `gate` exists."""

    name = "gated"
    custom_settings = Unfiltered.custom_settings

    async def start(self):
        while not os.path.exists(self.gate):
            await sleep(0.01)
        yield scrapy.Request(f"{SITE}/0", dont_filter=True)


class TwoHostsInTurn(scrapy.Spider):
    name = "two_hosts_in_turn"

    async def start(self):
        self.rest = [f"{SITE}/{number}" for number in range(5000)]
        self.crawler.signals.connect(self.idle, scrapy.signals.spider_idle)
        for number in range(1000):
            yield scrapy.Request(f"{SITE.replace('127.0.0.1', '127.0.0.2')}/{number}")

    def idle(self):
        while self.rest:
            self.crawler.engine.crawl(scrapy.Request(self.rest.pop()))

    def parse(self, response):
        pass


class Prolific(base.Tree):
    name = "prolific"
    custom_settings = Unfiltered.custom_settings

    async def parse(self, response):
        for number in range(2500):
            yield {"n": number}
        while not os.path.exists(self.gate):
            await sleep(0.01)
