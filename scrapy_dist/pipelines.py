from typing import Any, Self

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler
from scrapy.utils.serialize import ScrapyJSONEncoder

from scrapy_dist.worker.member import any_member
from scrapy_dist.worker.private.invocation import is_inspection


class RedisPipeline:
    """Puts each item on the list `<spider>:items` as JSON, with its request's acknowledgement."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self._encode = ScrapyJSONEncoder().encode
        self._inspecting = is_inspection()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open_spider(self) -> None:
        if not self._inspecting:
            any_member(self.crawler)

    def process_item(self, item: Any) -> Any:
        if self._inspecting:
            return item
        data = self._encode(ItemAdapter(item).asdict()).encode()
        if worker := getattr(self.crawler, "dist_worker", None):
            worker.commit_with_request(("item", data), len(data))
        else:
            any_member(self.crawler).send(("item", data))
        return item
