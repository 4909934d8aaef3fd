"""Someone who follows the manual: a project with the spider `books`, and a shell in it."""

import os
import re
import sys

from tests.support.fleet import ROOT
from tests.support.manual import examples_in
from tests.support.site import links

BOOKS = 30
URLS = ["https://example.com/book/1", "https://example.com/book/2", "https://example.com/about"]

SPIDER = """
import scrapy

class Books(scrapy.Spider):
    name = "books"
    start_urls = ["https://example.com/shelf"]

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a")

    def parse_results(self, response):
        yield {"job": response.meta["job"]}
"""

_SHELL = "import os, sys; os.execvp('bash', ['bash', '-e', '-o', 'pipefail', '-c', sys.argv[1]])"


def shop(hit):
    return links(*(f"/book/{number}" for number in range(BOOKS) if hit.path == "/shelf"))


def assigned(settings_block):
    """The settings that a block makes."""
    names = {}
    exec(settings_block, names)
    return {name: value for name, value in names.items() if name.isupper()}


class Reader:
    def __init__(self, fleet):
        self.fleet = fleet
        self.directory = fleet.directory
        fleet.site.route = shop
        readme = examples_in("README.md", (ROOT / "README.md").read_text())
        set_up = next(each.text for each in readme if each.kind == "settings")
        assert "REDIS_URL" in assigned(set_up)
        base = "from tests.project.settings import *\nSPIDER_MODULES, ADDONS = ['spiders'], {}\n"
        self.write("settings.py", base + set_up)
        self.write("spiders.py", SPIDER)
        self.write("urls.txt", "".join(f"{url}\n" for url in URLS))
        self.write("urls.csv", "title,url\n" + "".join(f"A page,{url}\n" for url in URLS))
        self.write("scrapy", f'#!/bin/sh\nexec "{sys.executable}" -m scrapy "$@"\n').chmod(0o755)
        fleet.env["SCRAPY_SETTINGS_MODULE"] = "settings"
        for name in ("PATH", "PYTHONPATH"):
            fleet.env[name] = f"{self.directory}{os.pathsep}{fleet.env[name]}"

    def local(self, text):
        """Every server that the manual names becomes one of the test's own."""
        text = re.sub(r"""https?://[^/\s"']+""", self.fleet.site.url, text)
        text = re.sub(r"""(redis[\w+]*|unix)://[^\s"']+""", self.fleet.redis.url, text)
        assert not re.search(r"\.internal|localhost|:6379\b", text), f"Name it by a URL: {text}"
        return text

    def write(self, name, text):
        path = self.directory / name
        path.write_text(self.local(text))
        return path

    def start(self, command):
        return self.fleet.python("-c", _SHELL, self.local(command))

    def run(self, command):
        return succeeded(self.start(command))


def succeeded(process):
    """Returns its output."""
    assert process.wait() == 0, process.log
    assert "Traceback" not in process.log and "ERROR" not in process.log, process.log
    return process.log
