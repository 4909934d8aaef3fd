"""One crawl for each kind of code that could notice a shortcut, all in one process.

Each of PAGES pages repeats a link that is already known. The program writes to watchers.json what
became of those duplicates. With PLAIN set, it does the same under plain Scrapy.
"""

import asyncio
import gc
import json
import os
from contextlib import suppress
from pathlib import Path
from unittest import mock

import scrapy
from pydispatch import dispatcher
from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess, CrawlerProcess
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware
from scrapy.spidermiddlewares.depth import DepthMiddleware
from scrapy.utils.misc import load_object
from scrapy.utils.project import get_project_settings
from scrapy.utils.request import RequestFingerprinter, _fingerprint_cache

from tests.project.spiders.base import SITE

PAGES = 3
PLAIN = bool(os.environ.get("PLAIN"))
BaseScheduler = load_object(f"{'scrapy.core' if PLAIN else 'scrapy_dist'}.scheduler.Scheduler")
BaseFilter = load_object(
    f"{'scrapy.dupefilters' if PLAIN else 'scrapy_dist.dupefilter'}.RFPDupeFilter"
)


def watch(request):
    request.meta["watched"] = True


class Middleware:
    async def process_spider_output(self, response, result):
        async for request in result:
            watch(request)
            yield request


class Depth(DepthMiddleware):
    def get_processed_request(self, request, response):
        watch(request)
        return super().get_processed_request(request, response)


class Offsite(OffsiteMiddleware):
    def request_scheduled(self, request, spider):
        watch(request)


class Fingerprinter(RequestFingerprinter):
    def fingerprint(self, request):
        watch(request)
        return super().fingerprint(request)


class Scheduler(BaseScheduler):
    def enqueue_request(self, request):
        watch(request)
        return super().enqueue_request(request)


class DecidingFilter(BaseFilter):
    def request_seen(self, request):
        watch(request)
        return super().request_seen(request)


class FingerprintingFilter(BaseFilter):
    def request_fingerprint(self, request):
        watch(request)
        return super().request_fingerprint(request)


class LoggingFilter(BaseFilter):
    def log(self, request, spider):
        watch(request)
        super().log(request, spider)


STOCK_DEPTH = "scrapy.spidermiddlewares.depth.DepthMiddleware"
STOCK_OFFSITE = "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware"

# Settings in upper case. The rest are attributes of the spider.
CASES = {
    "nobody": {},
    "middleware": {"SPIDER_MIDDLEWARES": {Middleware: 500}},
    "stock middleware's subclass": {"SPIDER_MIDDLEWARES": {STOCK_DEPTH: None, Depth: 900}},
    "offsite subclass": {"DOWNLOADER_MIDDLEWARES": {STOCK_OFFSITE: None, Offsite: 50}},
    "scheduler": {"SCHEDULER": Scheduler},
    "request_scheduled": {"signal": signals.request_scheduled},
    "request_dropped": {"signal": signals.request_dropped},
    "every signal": {"signal": dispatcher.Any},
    "filter's log": {"DUPEFILTER_CLASS": LoggingFilter},
    "fingerprinter": {"REQUEST_FINGERPRINTER_CLASS": Fingerprinter},
    "filter's request_seen": {"DUPEFILTER_CLASS": DecidingFilter},
    "filter's request_fingerprint": {"DUPEFILTER_CLASS": FingerprintingFilter},
    "DEPTH_LIMIT": {"DEPTH_LIMIT": 9},
    "DEPTH_STATS_VERBOSE": {"DEPTH_STATS_VERBOSE": True},
    "DUPEFILTER_DEBUG": {"DUPEFILTER_DEBUG": True},
    "depth_reset": {"options": {"meta": {"depth_reset": True}}},
    "dont_filter": {"options": {"dont_filter": True}},
    "method": {"options": {"method": "POST"}},
    "body": {"options": {"body": b"text"}},
    "verbatim_url": {"options": {"meta": {"verbatim_url": True}}},
}
if hasattr(load_object("scrapy.core.scheduler.Scheduler"), "supports_skip_dupefilter_once"):
    CASES["skip_dupefilter_once"] = {"options": {"meta": {"skip_dupefilter_once": True}}}


class Repeating(scrapy.Spider):
    signal = None
    options = {}

    async def start(self):
        self.duplicates, self.tasks, self.heard = [], set(), 0
        # With a query, it is fingerprinted by Scrapy's own function, which leaves a trace.
        self.known = f"{SITE}/known?case={self.name}"
        yield scrapy.Request(f"{SITE}/first", self.first)

    def first(self, response):
        yield scrapy.Request(self.known, self.second)

    def second(self, response):
        if self.signal:  # In the middle of the crawl, when the shortcuts have been set up.
            self.crawler.signals.connect(self.handle, self.signal)
        self.crawler.signals.connect(self.count, signals.response_downloaded)
        self.crawl, self.crawler.engine.crawl = self.crawler.engine.crawl, self.note_task
        for number in range(PAGES):
            yield scrapy.Request(f"{SITE}/page/{number}", self.page)

    def page(self, response):
        self.frozen = gc.get_freeze_count() > 0
        with mock.patch("scrapy.utils.signal.send_catch_log") as dispatch:
            self.crawler.signals.send_catch_log(object())
        self.dispatches_unheard = dispatch.called
        self.duplicates.append(scrapy.Request(self.known, **self.options))
        yield self.duplicates[-1]

    def parse(self, response):
        pass

    def handle(self, request=None):
        if request:
            watch(request)

    def count(self):
        self.heard += 1

    def note_task(self, request):
        if "/page/" in request.url:
            with suppress(RuntimeError):  # A reactor without asyncio.
                self.tasks.add(asyncio.current_task())
        self.crawl(request)

    def report(self):
        stats = self.crawler.stats.get_stats()
        compared = ("dupefilter/", "request_depth", "downloader/request_count", "offsite/")
        return {
            "stats": {name: stats[name] for name in stats if name.startswith(compared)},
            "watched": sum("watched" in each.meta for each in self.duplicates),
            "responses heard": self.heard,
            "through middlewares": sum("depth" in each.meta for each in self.duplicates),
            "fingerprinted": sum(each in _fingerprint_cache for each in self.duplicates),
            "tasks": len(self.tasks),
            "dispatches unheard": self.dispatches_unheard,
            "frozen": self.frozen,
        }


def main():
    settings = get_project_settings()
    settings["REDIS_URL"] = os.environ["REDIS_URL"]
    has_asyncio = os.environ.get("TEST_REACTOR", "none") == "none"
    process = (AsyncCrawlerProcess if has_asyncio else CrawlerProcess)(settings)
    crawlers = {}
    for number, (name, case) in enumerate(CASES.items()):
        own = {key: value for key, value in case.items() if key.isupper()}
        members = {**case, "name": f"case{number}", "custom_settings": own}
        crawlers[name] = process.create_crawler(type("Case", (Repeating,), members))
        process.crawl(crawlers[name])
    process.start()
    reports = {name: crawler.spider.report() for name, crawler in crawlers.items()}
    Path("watchers.json").write_text(json.dumps(reports))


if __name__ == "__main__":
    main()
