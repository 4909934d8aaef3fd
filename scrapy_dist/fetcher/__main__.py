"""The worker process of a fetch. Its `Orders` come on standard input."""

import json
import os
import shutil
import sys
import threading
import time
from contextlib import suppress

from redis.exceptions import RedisError
from scrapy import signals
from scrapy.crawler import CrawlerProcess
from scrapy.settings import Settings
from scrapy.utils.project import get_project_settings

from scrapy_dist.connection import store_client
from scrapy_dist.fetcher.backend import fetch_store
from scrapy_dist.fetcher.process import CANNOT_START, Orders
from scrapy_dist.fetcher.settings import worker_settings
from scrapy_dist.fetcher.spider import FetchSpider


def _clean_up_if_orphaned(orders: Orders, settings: Settings) -> None:
    if os.getppid() == orders.parent:
        return
    try:
        if orders.temporary:
            shutil.rmtree(orders.temporary, ignore_errors=True)
        else:
            with suppress(RedisError):
                fetch_store(store_client(settings), settings, orders.token).release()
    finally:
        os._exit(0)


def main() -> int:
    orders = Orders(**json.load(sys.stdin))
    base = get_project_settings() if orders.in_project else Settings()
    settings = worker_settings(base, orders.settings)
    opened = threading.Event()

    def watch() -> None:
        opened.wait()  # Before that, joining the run would write keys after the clean-up.
        while True:
            _clean_up_if_orphaned(orders, settings)
            time.sleep(0.1)

    threading.Thread(target=watch, daemon=True).start()
    try:
        process = CrawlerProcess(settings)
        crawler = process.create_crawler(FetchSpider)
        crawler.signals.connect(opened.set, signals.spider_opened)
        failures: list[str] = []
        process.crawl(crawler).addErrback(lambda failure: failures.append(repr(failure.value)))
        process.start()
    finally:
        _clean_up_if_orphaned(orders, settings)
    print(*failures, file=sys.stderr)
    return 0 if opened.is_set() else CANNOT_START


if __name__ == "__main__":
    sys.exit(main())
