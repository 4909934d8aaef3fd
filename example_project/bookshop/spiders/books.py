from decimal import Decimal

import scrapy

from bookshop.items import Book


class BooksSpider(scrapy.Spider):
    """An ordinary spider. `python demo_site.py` serves the site that it crawls."""

    name = "books"
    site = "http://127.0.0.1:8765"

    async def start(self):
        yield scrapy.Request(f"{self.site}/shelf/0")

    def parse(self, response):
        yield from response.follow_all(css="a.shelf")
        yield from response.follow_all(css="a.book", callback=self.parse_book)

    def parse_book(self, response):
        yield Book(
            number=int(response.css("article::attr(id)").get()),
            title=response.css("h1::text").get(),
            genre=response.css(".genre::text").get(),
            price=Decimal(response.css(".price::text").get()),
            worker=getattr(self, "dist_worker", ""),
        )
        yield from response.follow_all(css="a.book", callback=self.parse_book)
