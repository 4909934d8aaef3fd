"""Starts dashboards, and speaks HTTP to them."""

import json
import re
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from scrapy_dist.web.dashboard import Dashboard
from scrapy_dist.web.server import Server
from tests.support.waiting import wait_for

TOKEN = "0123456789abcdef-token"


class Visitor:
    def __init__(self, url):
        self.url = url

    def ask(self, path, body=None, headers=None):
        """A POST if there is a body. Returns the response, with its `text`."""
        if isinstance(body, dict):
            body = json.dumps(body)
        headers = {"Content-Type": "application/json", **(headers or {})}
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=30)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
        return response

    def json(self, path, body=None):
        response = self.ask(path, body)
        assert response.status == 200, response.text
        return json.loads(response.text)

    def metrics(self):
        """By the name less its prefix, and the values of the labels in the order of their names."""
        families = text_string_to_metric_families(self.ask("/metrics").text)
        return {
            (name.removeprefix("scrapy_dist_"), *(labels[key] for key in sorted(labels))): value
            for family in families
            for name, labels, value, *_ in family.samples
        }


@contextmanager
def serving(*stores, token=None):
    """In this process."""
    with Server(Dashboard(lambda: list(stores)), "127.0.0.1", 0, token) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield Visitor(server.url)
        finally:
            server.shutdown()


def start_dashboard(fleet, *arguments, env=None):
    """The real command. Returns its process and a visitor."""
    options = ("--port", 0, "-s", f"REDIS_URL={fleet.settings['REDIS_URL']}")
    process = fleet.python("-m", "scrapy", "dist", "web", *arguments, *options, env=env)
    url = wait_for(lambda: re.search(r"is at (\S+)", process.log), what="the dashboard")[1]
    return process, Visitor(url)
