"""Crawls over many hosts that link to each other."""

from hashlib import sha1
from urllib.parse import urlsplit

from tests.project.spiders import base


class PathFingerprinter:
    """Calls a path the same page on every host."""

    def fingerprint(self, request):
        return sha1(urlsplit(request.url).path.encode()).digest()


class Wide(base.Tree):
    name = "wide"
    slots = 0  # If set, a link's download slot depends on the page that has it.
    custom_settings = {"ITEM_PIPELINES": {"scrapy_dist.pipelines.RedisPipeline": 1}}

    @classmethod
    def update_settings(cls, settings):
        if settings.getdict("ADDONS"):
            super().update_settings(settings)

    def parse(self, response):
        path = urlsplit(response.url).path
        yield {"path": path}
        slot = f"slot{int(path[1:]) % int(self.slots)}" if self.slots else None
        yield from self.follow(response, meta={"download_slot": slot})
