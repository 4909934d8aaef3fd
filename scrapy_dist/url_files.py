"""Reads seeds from a file: a URL or a JSON object on each line, or a table with a URL column."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from scrapy_dist.errors import DistError
from scrapy_dist.worker.seed_format import ORDINARY_URL, BadSeed, parse_seed

_HEAD_LINES = 200  # The layout is judged by these.
_DELIMITERS = "\t,;|"
_URL_START = re.compile(r"\s*[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_URL_HEADING = re.compile(r"((start|seed)[ _-]?)?urls?")
_OTHER_HEADING = re.compile(r"(\w+[ _-]?)?(url|uri|link|href|site|page|seed|address)(e?s)?")


class SeedLine(NamedTuple):
    number: int
    data: bytes  # As it would be pushed: a bare URL, or JSON.
    error: str  # Why the line is bad. Empty if it is good.


class _Table(NamedTuple):
    delimiter: str
    column: int
    width: int
    skip: int  # Lines down to the header.
    heading: str | None = None  # Of the URL column, in lower case. Joined files repeat it.

    def is_aside(self, url: str) -> bool:
        """Whether the URL's place holds a comment, or the header once more."""
        is_comment = self.column == 0 and url.startswith("#")  # Elsewhere it may be "#N/A".
        return is_comment or url.lower() == self.heading


def read_seeds(source: str, column: str | None = None, raw: bool = False) -> Iterator[SeedLine]:
    """Streams a UTF-8 file, or standard input for "-".

    `column` is the URL column's heading. With `raw`, each line that is not empty is a good seed.
    """
    name = "standard input" if source == "-" else source
    try:
        with open(
            sys.stdin.fileno() if source == "-" else source,
            encoding="utf-8-sig",
            errors="surrogateescape",
            closefd=source != "-",
        ) as file:
            head = list(islice(file, _HEAD_LINES))
            if "\0" in "".join(head[:5]):
                raise DistError(f"{name} is not UTF-8 text. Save it as UTF-8 text or as CSV UTF-8.")
            lines = chain(head, file)
            yield from raw_lines(lines) if raw else _read(name, head, lines, column)
    except OSError as error:
        raise DistError(f"Cannot read {name}: {error.strerror}.") from None


def raw_lines(lines: Iterable[str]) -> Iterator[SeedLine]:
    for number, line in enumerate(lines, 1):
        if text := line.strip():
            yield SeedLine(number, text.encode(errors="surrogateescape"), "")


def seed_line(number: int, text: str) -> SeedLine:
    text = text.strip()
    if ORDINARY_URL.fullmatch(text):
        return SeedLine(number, text.encode(), "")
    data = text.encode(errors="surrogateescape")
    try:
        url = parse_seed(data)["url"]
    except BadSeed as error:
        return SeedLine(number, data, str(error))
    return SeedLine(number, data if text.startswith("{") else url.encode(), "")


def _read(
    name: str, head: list[str], lines: Iterable[str], column: str | None
) -> Iterator[SeedLine]:
    first = next((text for line in head if (text := line.strip()) and text[0] != "#"), "")
    if first == "{" or re.match(r'\[\s*($|["{])', first):
        raise DistError(
            f"{name} is one JSON document, but each line must be a seed."
            " `jq -c '.[]'` turns a JSON array into JSON Lines."
        )
    table = None if first.startswith("{") else _find_table(name, head, column)
    if table and table.width > 1:
        return _cells(lines, table)
    return _lines(lines, table or _Table("", 0, 1, 0))


def _bare(text: str) -> str:
    return text.strip().removeprefix("\ufeff")  # Files joined by `cat` keep their marks.


def _lines(lines: Iterable[str], table: _Table) -> Iterator[SeedLine]:
    for number, line in islice(enumerate(lines, 1), table.skip, None):
        text = _bare(line)
        if len(text) > 1 and text[0] == text[-1] == '"':
            text = text[1:-1].replace('""', '"')
        if text and not table.is_aside(text):
            yield seed_line(number, text)


def _cells(lines: Iterable[str], table: _Table) -> Iterator[SeedLine]:
    rest = islice(lines, table.skip, None)
    reader = csv.reader(rest, delimiter=table.delimiter, skipinitialspace=True, strict=True)
    while True:
        number = table.skip + reader.line_num + 1
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            last = table.skip + reader.line_num
            yield SeedLine(number, b"", f"its row, which ends on line {last}, is not CSV: {error}")
            continue
        url = _bare(row[table.column]) if table.column < len(row) else ""
        if table.is_aside(url):
            continue
        if len(row) > table.width and "".join(row[table.width :]).strip():
            problem = f"it has more than {table.width} cells: quote those with {table.delimiter!r}"
            yield SeedLine(number, url.encode(errors="surrogateescape"), problem)
        elif url:
            yield seed_line(number, url)
        elif "".join(row).strip() and not row[0].startswith("#"):
            yield SeedLine(number, b"", "its URL cell is empty")


def _find_table(name: str, head: list[str], column: str | None) -> _Table | None:
    """None if each line is a seed."""
    splits = {each: [_split(line, each) for line in head] for each in _DELIMITERS}
    has_url = [any(_url_columns(rows[at]) for rows in splits.values()) for at in range(len(head))]
    top = has_url.index(True) if any(has_url) else len(head)
    for at in reversed(range(top)):
        delimiter = max(splits, key=lambda each: len(splits[each][at]))
        cells = [cell.lower() for cell in splits[delimiter][at]]
        named = [n for n, cell in enumerate(cells) if _is_heading(cell, column, len(cells))]
        if len(named) == 1:
            return _Table(delimiter, named[0], len(cells), at + 1, cells[named[0]])
    if column:
        raise DistError(f"{name} has no header with exactly one column named {column!r}.")

    # No heading says which, so the content must.
    data = {each: [row for row in rows if _url_columns(row)] for each, rows in splits.items()}
    delimiter = max(data, key=lambda each: sum(len(row) > 1 for row in data[each]))
    rows, above = data[delimiter], splits[delimiter][:top]
    width = max(map(len, rows), default=0)
    if width < 2:
        return None
    columns = sorted({n for row in rows for n in _url_columns(row)})
    header = next((row for row in above if _is_header(row, width, columns[0])), None)
    if not header and columns[0] == 0:
        # A URL may hold any of the delimiters but the tab.
        even = all(len(row) == width for row in rows)
        if not name.lower().endswith((".csv", ".tsv")) and not (even and delimiter == "\t"):
            return None
        if not even:
            raise DistError(
                f"{name} has no header, so {delimiter!r} may be part of its URLs or separate its"
                " columns. Add a first line that names each column, the one with the URLs `url`."
            )
    if len(columns) > 1:
        which = " and ".join(repr(header[n]) if header else str(n + 1) for n in columns)
        raise DistError(
            f"{name} has URLs in columns {which}. Give the right one the heading `url`."
        )
    if not header:
        return _Table(delimiter, columns[0], width, 0)
    return _Table(delimiter, columns[0], width, above.index(header) + 1, header[columns[0]].lower())


def _split(line: str, delimiter: str) -> list[str]:
    short = line[: csv.field_size_limit()]
    row = next(csv.reader([short], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def _url_columns(row: list[str]) -> list[int]:
    if row and row[0].startswith("#"):
        return []
    return [number for number, cell in enumerate(row) if _URL_START.match(cell)]


def _is_heading(cell: str, column: str | None, width: int) -> bool:
    if column:
        return cell == column.strip().lower()
    return bool((_URL_HEADING if width > 1 else _OTHER_HEADING).fullmatch(cell))


def _is_header(row: list[str], width: int, column: int) -> bool:
    """A title fills one cell, and a URL, even a bad one, has a dot or a scheme in it."""
    return len(row) == width and sum(map(bool, row)) > 1 and not re.search(r"\.|://", row[column])
