import os

import scrapy

SITE = os.environ.get("SITE_URL", "")


def path_of(response_or_request):
    return response_or_request.url.removeprefix(SITE)


class Tree(scrapy.Spider):
    """Follows every link from /0, and yields one item a page."""

    name = "tree"
    start_urls = [f"{SITE}/0"]

    def parse(self, response):
        yield {"path": path_of(response)}
        yield from self.follow(response)

    def follow(self, response, **options):
        return response.follow_all(css="a", **options)
