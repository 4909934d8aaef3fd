"""Spiders that know nothing of scrapy-dist."""

import itertools
import os
from functools import partial

import scrapy
from scrapy import FormRequest, Request, signals
from scrapy.exceptions import DontCloseSpider
from scrapy.http import JsonRequest
from scrapy.loader import ItemLoader
from scrapy.spiders import CSVFeedSpider, SitemapSpider, XMLFeedSpider
from scrapy.utils.asyncio import call_later

from scrapy_dist.worker.waiting import sleep
from tests.project import kinds
from tests.project.spiders import base
from tests.project.spiders.base import SITE, path_of


class Fields(scrapy.Spider):
    name = "fields"
    start_urls = [f"{SITE}/0"]
    custom_settings = {"DIST_TYPES": ["tests.project.kinds.Registered"]}

    def parse(self, response):
        ends = {"callback": self.echo, "errback": self.failed}
        yield Request(
            f"{SITE}/caf\u00e9?q=\u00e9",
            method="PUT",
            headers={"X-Twice": ["a", "b"], "x-empty": ""},
            body=bytes(range(256)),
            cookies=[{"name": "k", "value": "v", "path": "/caf%C3%A9"}],
            encoding="latin-1",
            priority=-(10**30),
            flags=["flagged"],
            meta={"value": kinds.SAMPLES, "cookiejar": ("a", 1)},
            cb_kwargs={"value": kinds.SAMPLES, "then": self.echo},
            **ends,
        )
        yield FormRequest(f"{SITE}/form", formdata={"a": ["1", "é"]}, **ends)
        yield FormRequest(f"{SITE}/form", formdata={"a": "b"}, method="GET", **ends)
        yield JsonRequest(f"{SITE}/json", data={"b": 1}, dumps_kwargs={"indent": 1}, **ends)
        yield kinds.TaggedRequest(f"{SITE}/subclass", tag=kinds.Colour.RED, **ends)
        undeclared = kinds.TaggedRequest(f"{SITE}/undeclared", **ends)
        undeclared.undeclared = (1, 2)
        yield undeclared
        yield Request(f"{SITE}/head", method="HEAD", **ends)
        for target in ("/redirect/3", "/redirect/2", "/flaky", "/500", "/404", "/hangup"):
            yield Request(SITE + target, **ends)
        yield Request("unknown://scheme", **ends)
        yield Request("data:,inline", **ends)
        yield Request(f"{SITE}/redirect/0", self.inherit, dont_filter=True)
        for _ in range(1000):
            yield Request(f"{SITE}/same", self.count, dont_filter=True)

    def inherit(self, response):
        yield Request(f"{SITE}/heir", self.echo, meta=response.meta)

    def count(self, response):
        yield {"path": path_of(response)}

    def echo(self, response, value=None, then=None):
        request = response.request
        yield {
            "path": path_of(response),
            "class": type(request).__name__,
            "fields": [request.encoding, request.flags, request.dont_filter, str(request.priority)],
            "values": kinds.describe([value, request.meta.get("value")]),
            "then": then == self.echo,
            "attributes": repr([getattr(request, name, 0) for name in ("tag", "undeclared")]),
            "dumps": getattr(request, "dumps_kwargs", None),
            "meta": sorted(request.meta),
            "has_parent": bool(getattr(request, "parent_id", None)),
        }

    def failed(self, failure):
        yield {"path": path_of(failure.request), "error": failure.type.__name__}
        if path_of(failure.request) == "/404":
            yield Request(f"{SITE}/from-errback", self.count)


class Local(scrapy.Spider):
    """Each kind of request that cannot be stored, in chains, with duplicates among them."""

    name = "local"
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {"tests.project.components.AttachesLiveObject": 1}}

    async def start(self):
        yield Request(f"{SITE}/0", lambda response: self.parse(response), dont_filter=True)
        yield Request(f"{SITE}/flaky-live", dont_filter=True)

    def parse(self, response, **_):
        yield {"path": path_of(response)}
        for link in response.css("a"):
            options = [
                {"callback": lambda response: self.parse(response)},
                {"callback": partial(self.parse, extra=1)},
                {"meta": {"selector": link}},
                {},
                {"cb_kwargs": {"loader": ItemLoader(kinds.Book(), response=response)}},
                {"meta": {"response": response}},
                {},
            ]
            number = int(link.attrib["href"][1:])
            yield response.follow(link, **options[number % len(options)])


class Asynchronous(scrapy.Spider):
    name = "asynchronous"
    custom_settings = {
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
        "FILES_STORE": f"files-{os.getpid()}",
        "ROBOTSTXT_OBEY": True,
        "DEPTH_LIMIT": 2,
    }

    async def start(self):
        yield {"path": "from start"}
        for _ in range(3):
            yield Request(f"{SITE}/repeated", self.coroutine, dont_filter=True)
        yield Request(f"{SITE}/0")
        yield Request(f"{SITE}/0")
        yield {"path": "from start"}

    async def coroutine(self, response):
        return [{"path": path_of(response)}]

    async def parse(self, response):
        path = path_of(response)
        awaited = await self.crawler.engine.download_async(Request(f"{SITE}/awaited{path}"))
        yield {"path": path, "awaited": awaited.status, "file_urls": [f"{SITE}/file{path}.txt"]}
        yield Request(f"{SITE}/denied{path}")
        for link in response.css("a")[:-1]:
            yield response.follow(link)


class Sitemap(SitemapSpider):
    name = "sitemap"
    sitemap_urls = [f"{SITE}/robots.txt"]
    sitemap_rules = [("/1", "special"), ("", "parse")]

    def special(self, response):
        yield {"special": path_of(response)}

    def parse(self, response):
        yield {"path": path_of(response)}


class XmlFeed(XMLFeedSpider):
    name = "xml_feed"
    start_urls = [f"{SITE}/feed.xml"]

    def parse_node(self, response, node):
        return response.follow(node.xpath("text()").get(), self.page)

    def page(self, response):
        yield {"path": path_of(response)}


class CsvFeed(CSVFeedSpider):
    name = "csv_feed"
    start_urls = [f"{SITE}/feed.csv"]

    def parse_row(self, response, row):
        return row


class FailingStart(base.Tree):
    name = "failing_start"

    async def start(self):
        yield Request(f"{SITE}/0")
        raise RuntimeError("no more")


class Phases(base.Tree):
    name = "phases"

    @classmethod
    def from_crawler(cls, crawler, *args, **kwargs):
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider.phases = [["/phase/a", "/phase/b"], ["/phase/a"], ["/phase/c"]]
        crawler.signals.connect(spider.opened, signals.spider_opened)
        crawler.signals.connect(spider.idle, signals.spider_idle)
        crawler.signals.connect(spider.scraped, signals.item_scraped)
        return spider

    def crawl(self, path, **options):
        self.crawler.engine.crawl(Request(SITE + path, **{"callback": self.page, **options}))

    def opened(self):
        self.crawl("/opened", dont_filter=True)
        self.crawl("/opened-local", dont_filter=True, callback=lambda response: self.page(response))

    def scraped(self, item):
        if item["path"] in ("/2", "/3", "/4"):
            self.crawl("/per-item", dont_filter=True)

    def idle(self):
        if self.phases:
            for path in self.phases.pop(0):
                self.crawl(path, dont_filter=True)
            raise DontCloseSpider
        self.crawl("/1")  # A duplicate, which keeps nothing going.

    def page(self, response):
        yield {"path": path_of(response)}


class Languages(base.Tree):
    name = "languages"

    def parse(self, response):
        yield {"path": path_of(response)}
        for language in ("en", "de", "en"):
            yield Request(f"{SITE}/page", headers={"X-Language": language})


class Members(scrapy.Spider):
    """Logs in as two users, visits members' pages, logs one out, and visits again."""

    name = "members"

    async def start(self):
        for user in ("ann", ("bob", 2)):
            yield FormRequest(
                f"{SITE}/login",
                formdata={"user": str(user[0])},
                meta={"cookiejar": user},
                dont_filter=True,
            )

    def visits(self, response, stage, **meta):
        jar = response.meta["cookiejar"]
        for number in range(25):
            url = f"{SITE}/member/{jar[0]}/{stage}/{number}"
            yield Request(url, self.page, meta={"cookiejar": jar, **meta})

    def parse(self, response):
        yield from self.visits(response, "in")
        yield from self.visits(response, "unmerged", dont_merge_cookies=True)
        meta = {"cookiejar": (response.meta["cookiejar"], "other")}
        yield Request(f"{SITE}/login?user=x", self.second_login, meta=meta, dont_filter=True)

    def second_login(self, response):
        meta = {"cookiejar": response.meta["cookiejar"]}
        yield Request(f"{SITE}/logout", self.logged_out, meta=meta, dont_filter=True)

    def logged_out(self, response):
        meta = {"cookiejar": response.meta["cookiejar"]}
        for number in range(25):
            yield Request(f"{SITE}/member/out/{number}", self.page, meta=meta, dont_filter=True)

    def page(self, response):
        yield {"path": path_of(response), "cookies": response.text}


class Delayed(base.Tree):
    name = "delayed"

    def parse(self, response):
        if path_of(response) == "/0":
            yield Request(f"{SITE}/late", meta={"delay": 3}, priority=9)
        yield from super().parse(response)


class Endless(base.Tree):
    name = "endless"

    async def start(self):
        for number in itertools.count():
            yield Request(f"{SITE}/page/{number}", dont_filter=True)


class Poller(base.Tree):
    name = "poller"

    async def start(self):
        while True:
            yield Request(f"{SITE}/poll", dont_filter=True)
            await sleep(0.2)


class Disagreeing(base.Tree):
    name = "disagreeing"

    async def start(self):
        yield Request(f"{SITE}/{os.environ['WORKER_NAME']}")


class Timer(base.Tree):
    name = "timer"

    def parse(self, response):
        if path_of(response) in ("/1", "/2", "/3", "/4"):
            call_later(0.05, self.crawler.engine.crawl, Request(f"{SITE}/timer", dont_filter=True))
        yield from super().parse(response)


class Contracted(base.Tree):
    name = "contracted"

    def parse(self, response):
        yield from super().parse(response)

    parse.__doc__ = f"@url {SITE}/40\n@returns items 1 1"
