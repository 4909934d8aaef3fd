"""Printing. Crawled text stays text: it is never markup, and never controls the terminal."""

import json
from argparse import ArgumentParser
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from scrapy_dist.operations.secrets import mask, mask_within


def printable(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    text = mask(str(value))
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def print_json(value: Any, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent, default=_plain), flush=True)


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else mask_within(asdict(value))


def make_table(rows: Iterable[Iterable[Any]], *header: str) -> Table:
    table = Table(box=None, show_header=bool(header), pad_edge=False)
    cells = [[Text(printable(cell)) for cell in row] for row in rows]
    for name in header or [""] * max(map(len, cells), default=0):
        table.add_column(name, overflow="fold")
    for row in cells:
        table.add_row(*row)
    return table


def print_table(rows: Iterable[Iterable[Any]], *header: str) -> None:
    show(make_table(rows, *header))


def show(content: RenderableType) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # One row a line, for grep.
    console.print(content)
