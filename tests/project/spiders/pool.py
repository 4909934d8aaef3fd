"""Spiders and pipelines for pools. They note in the working directory which process did what."""

import multiprocessing
import os
import signal
import sqlite3
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import scrapy
from scrapy import signals
from scrapy.exceptions import DropItem

from scrapy_dist.pool import request_sibling
from scrapy_dist.worker.waiting import sleep
from tests.project.spiders.base import SITE, Tree, path_of


def note(event):
    with Path("events.txt").open("a") as file:
        file.write(f"{event} {os.getpid()}\n")


@dataclass
class Product:
    path: str
    price: Decimal
    seen: datetime
    sizes: tuple
    file_urls: list
    files: list | None = None


class Early:
    def open_spider(self):
        note("early")


class Sqlite:
    """Holds a write lock from the first item to the last, so a second process would fail."""

    def open_spider(self):
        note("sqlite")
        self.db = sqlite3.connect(f"{os.environ['WORKER_NAME']}.sqlite", timeout=0)
        self.db.execute("CREATE TABLE items (path, types)")

    def process_item(self, item):
        if item.path == "/7":
            raise DropItem("not this one")
        if item.path == "/8":
            raise ValueError("a bad row")
        types = [type(value).__name__ for value in (item, item.price, item.seen, item.sizes)]
        self.db.execute("INSERT INTO items VALUES (?, ?)", (item.path, " ".join(types)))
        item.files = [file["checksum"] for file in item.files]
        return item

    def close_spider(self):
        self.db.commit()


class Gate:
    """Lets items through unless the file `shut` exists."""

    async def process_item(self, item):
        while Path("shut").exists():
            await sleep(0.05)
        return item


class Noted(Tree):
    name = "pool_tree"
    custom_settings = {"ITEM_PIPELINES": {Gate: 1}}
    items_a_page = 1

    def open_worker(self):
        note("worker")

    def close_worker(self):
        note("closed")

    def parse(self, response):
        if path_of(response) == getattr(self, "poison", None):
            os.kill(os.getpid(), signal.SIGKILL)
        for _ in range(int(self.items_a_page)):
            yield {"path": path_of(response)}
        yield from self.follow(response)


class Products(Noted):
    name = "pool_products"
    custom_settings = {
        "ITEM_PIPELINES": {Early: 1, "scrapy.pipelines.files.FilesPipeline": 2, Sqlite: 3}
    }

    def parse(self, response):
        path = path_of(response)
        urls = [f"{SITE}/1000.txt"] if path == "/3" else []
        yield Product(path, Decimal("1.10"), datetime(2020, 1, 2, tzinfo=UTC), (1, 2), urls)
        yield from self.follow(response)


class OwnHandle:
    @classmethod
    def from_crawler(cls, crawler):
        pipeline = cls()
        pipeline.handle = crawler.spider.handle
        return pipeline

    def process_item(self, item):
        print(item["path"], file=self.handle)
        return item


class Handles(Noted):
    name = "pool_handles"
    custom_settings = {"ITEM_PIPELINES": {OwnHandle: 1}}

    def open_worker(self):
        super().open_worker()
        self.handle = Path(f"handle-{os.getpid()}.txt").open("w", buffering=1)  # noqa: SIM115

    def closed(self, reason):
        self.handle.close()


class Broken(Noted):
    name = "pool_broken"

    def open_worker(self):
        super().open_worker()
        if Path("broken").exists():
            raise RuntimeError("no database")


class Late(Noted):
    """The second worker is still starting when the first has exited."""

    name = "pool_late"

    def open_worker(self):
        if multiprocessing.current_process().name.endswith("-2"):
            while not Path("events.txt").exists() or "closed" not in Path("events.txt").read_text():
                time.sleep(0.02)
        super().open_worker()


class Idle(Noted):
    """Has a second phase, and ends it with an item."""

    name = "pool_idle"

    @classmethod
    def from_crawler(cls, crawler, *args, **kwargs):
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider.idle, signals.spider_idle)
        return spider

    async def start(self):
        yield {"path": "start"}
        yield scrapy.Request(f"{SITE}/0")

    def idle(self):
        self.crawler.engine.crawl(scrapy.Request(f"{SITE}/1000"))


class Asking(Noted):
    name = "pool_asking"

    def parse(self, response):
        if path_of(response) == "/ask":
            note(f"asked-{request_sibling()}-{request_sibling()}")
        yield from super().parse(response)
