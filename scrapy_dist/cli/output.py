"""Printing. Crawled text stays text: it is never markup, and never controls the terminal."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


def masked(text: str) -> str:
    return _CREDENTIALS.sub("***@", text)


def printable(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    text = masked(str(value))
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=datetime.isoformat))


def print_table(rows: Iterable[Iterable[Any]], *header: str) -> None:
    table = Table(box=None, show_header=bool(header), pad_edge=False)
    cells = [[Text(printable(cell)) for cell in row] for row in rows]
    for name in header or [""] * max(map(len, cells), default=0):
        table.add_column(name, overflow="fold")
    for row in cells:
        table.add_row(*row)
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # One row a line, for grep.
    console.print(table)
