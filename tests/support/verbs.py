"""`scrapy dist` in this process, outside any project: a process would cost a second each."""

import io
import json
import sys
from typing import NamedTuple

import pytest
from scrapy import Request, Spider
from scrapy.cmdline import execute
from scrapy.settings import Settings

from scrapy_dist.worker.codec.classes import Classes
from scrapy_dist.worker.codec.requests import Codec, Notes
from tests.support.actor import push


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


class Verbs:
    def __init__(self, redis, capfd, monkeypatch):
        self.url = redis.url
        self._capfd = capfd
        self._monkeypatch = monkeypatch

    def run(self, *arguments, input="", **settings):
        argv = ["scrapy", "dist", *map(str, arguments)]
        self._capfd.readouterr()
        with self._monkeypatch.context() as patch, pytest.raises(SystemExit) as exit_:
            patch.setattr(sys, "argv", argv[:])
            patch.setattr(sys, "stdin", io.StringIO(input))
            execute(argv, Settings({"REDIS_URL": self.url} | settings))
        return Outcome(exit_.value.code, *self._capfd.readouterr())

    def __call__(self, *arguments, **options):
        """What it prints, if it succeeds."""
        code, out, err = self.run(*arguments, **options)
        assert code == 0, out + err
        return out + err

    def json(self, *arguments, **options):
        code, out, err = self.run(*arguments, "--json", **options)
        assert code == 0, out + err
        return json.loads(out)

    def refusal(self, *arguments, **options):
        code, out, err = self.run(*arguments, **options)
        assert code in (1, 2), out + err
        return err


def push_request(url, *, wait=0, **options):
    """For an Actor: a request as a worker would store it."""
    request = Request(url, **options)
    payload = Codec(Spider("books"), Classes([])).encode(request, Notes())
    host = url.split("/")[2].rpartition("@")[2].encode()
    return push(payload, host, request.priority, wait=wait)
