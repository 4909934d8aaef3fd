"""Every setting and command line in the manual is one that the product accepts.

These connect to nothing, so they also cover what needs sentinels, certificates or other hosts.
"""

import re
import runpy
import socket
import sys
from argparse import ArgumentParser
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from scrapy.settings import Settings, default_settings
from scrapy.utils.misc import load_object

from scrapy_dist import connection
from scrapy_dist.cli.command import Command
from scrapy_dist.config import read_config
from tests.support.fleet import ROOT
from tests.support.manual import PAGES, Example, all_examples
from tests.support.reader import assigned
from tests.support.tls_site import self_signed

EXAMPLES = all_examples()
IN_TEXT = [
    Example(page.name, "command", text)
    for page in PAGES
    for text in re.findall(r"(?m)(?:^|`)(scrapy dist \w+ books[^`\[\n]*)(?:`|$)", page.read_text())
]
COMMANDS = [each for each in EXAMPLES if each.kind == "command"] + IN_TEXT
PEM_OPTIONS = {"ssl_ca_certs", "ssl_certfile", "ssl_keyfile"}
SOURCE = "".join(path.read_text() for path in (ROOT / "scrapy_dist").rglob("*.py"))


def starting_with(*words):
    chosen = [each for each in COMMANDS if " ".join(each.words).startswith(words)]
    return pytest.mark.parametrize("example", chosen, ids=str)


@pytest.fixture
def load(tmp_path, monkeypatch):
    def refuse(*arguments, **_):
        raise AssertionError(f"Loading settings reached for the network: {arguments}")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    # This client connects as soon as it is made.
    monkeypatch.setattr(connection.clients, "cluster_client", lambda *_: None)

    def load(values):
        for name in values:
            assert hasattr(default_settings, name) or f'"{name}"' in SOURCE, f"{name} is unknown"
        for path in re.findall(r"'(scrapy_dist\.[\w.]+)'", repr(values)):
            load_object(path)
        settings = Settings(values)
        for name in PEM_OPTIONS & set(settings.getdict("REDIS_PARAMS")):
            pem = tmp_path / "all.pem"
            settings["REDIS_PARAMS"][name] = pem if pem.exists() else self_signed(pem, "127.0.0.1")
        read_config(settings, "books")
        connection.store_client(settings)

    return load


@pytest.mark.parametrize("example", [each for each in EXAMPLES if each.kind == "settings"], ids=str)
def test_settings_load(example, load):
    load(assigned(example.text))


@starting_with("scrapy ")
def test_scrapy_command_lines_parse(example, load, monkeypatch):
    _, name, *arguments = example.words
    monkeypatch.setattr(sys, "argv", example.words)
    command = Command() if name == "dist" else import_module(f"scrapy.commands.{name}").Command()
    command.settings, parser = Settings(), ArgumentParser(conflict_handler="resolve")
    command.add_options(parser)
    options, rest = parser.parse_known_args(arguments)
    assert not [word for word in rest if word.startswith("-")]
    assert not rest or name != "dist" or hasattr(options, "urls")
    load(dict(each.split("=", 1) for each in options.set))


@starting_with("python -m benchmarks.")
def test_benchmark_command_lines_parse(example, monkeypatch):
    _, _, module, *arguments = example.words
    source = Path(find_spec(module).origin).read_text()
    if "parse_args()" not in source:
        assert all(f"def {scenario}(" in source for scenario in arguments)
        return

    class Parsed(Exception):
        pass

    def parse_and_stop(parser):
        assert not parser.parse_known_args(arguments)[1]
        raise Parsed

    monkeypatch.setattr(ArgumentParser, "parse_args", parse_and_stop)
    with pytest.raises(Parsed):
        runpy.run_path(find_spec(module).origin, run_name="__main__")


@starting_with("scripts/")
def test_scripts_exist(example):
    assert (ROOT / example.words[0]).stat().st_mode & 0o111
