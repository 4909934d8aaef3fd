"""Figures in a JSON file, which several commands can add to."""

import json
import os
import platform
import re
import statistics
import subprocess
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from scrapy_dist.embedded.server import find_server


def add_common_options(parser):
    parser.add_argument("--cluster", action="store_true", help="run on 3 Cluster primaries")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of the work")
    parser.add_argument("--json", type=Path, metavar="FILE", help="add the figures to this file")


def save(path, name, figures):
    """Replaces the entry `name`, and keeps the others."""
    if path:
        entries = json.loads(path.read_text()) if path.exists() else {}
        entries[name] = figures | {"machine": machine()}
        path.write_text(json.dumps(entries, indent=1) + "\n")


def machine():
    processor = platform.machine()
    with suppress(OSError, TypeError):
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    server = subprocess.check_output([find_server(), "--version"], text=True)
    return {
        "processor": processor,
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "redis": re.search(r"v=(\S+)", server)[1],
        **{name: version(name) for name in ("scrapy", "scrapy-redis", "scrapy-dist")},
    }


def median(runs, figure):
    return statistics.median(run[figure] for run in runs)


def interleaved(contenders, rounds):
    """Pairs of round and contender. Every other round is backwards, which cancels a drift."""
    for number in range(rounds):
        for contender in contenders[::-1] if number % 2 else contenders:
            yield number, contender
