"""Stored items, through one of Scrapy's exporters."""

import json
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from scrapy.exporters import BaseItemExporter, CsvItemExporter
from scrapy.settings import Settings
from scrapy.utils.misc import load_object

from scrapy_dist.errors import DistError
from scrapy_dist.store.crawl import Store
from scrapy_dist.store.lists import Receipt, read_list, receipt_for, remove_from_head
from scrapy_dist.store.sizes import measure


class Export:
    """Of the items that are on the list now. Workers may go on adding to it."""

    def __init__(self, store: Store, settings: Settings, format_: str, key: str | None) -> None:
        self._client = store.client
        self._settings = settings
        self._format = format_
        self._written: list[Receipt] = []
        self.key = key or store.keys.items
        _, found, self.count = measure(self._client, self.key.encode())
        if found not in ("list", "none"):
            raise DistError(f"The key {self.key!r} is a {found}, not a list of items.")

    def write(self, file: BinaryIO, advance: Callable[[int], None]) -> None:
        exporter = self._exporter(file)
        exporter.start_exporting()
        for first, step in self._steps():
            for number, data in enumerate(step, first):
                item = self._decode(number, data)
                try:
                    exporter.export_item(item)
                except (ValueError, TypeError, RecursionError) as error:
                    raise DistError(
                        f"Item {number} cannot be written as {self._format}: {error}."
                    ) from None
            self._written.append(receipt_for(step))
            advance(len(step))
        exporter.finish_exporting()

    def remove(self) -> int:
        """Takes off the list what `write` wrote, and nothing else."""
        removed = 0
        for receipt in self._written:
            if not remove_from_head(self._client, self.key, receipt):
                raise DistError(
                    f"Another program has taken items from {self.key!r}. All were written, but"
                    f" only the first {removed} have been removed."
                )
            removed += receipt.length
        return removed

    def _exporter(self, file: BinaryIO) -> BaseItemExporter:
        settings = self._settings
        try:
            cls = load_object(settings.getwithbase("FEED_EXPORTERS")[self._format])
            fields = settings.getdictorlist("FEED_EXPORT_FIELDS") or None
            if not fields and issubclass(cls, CsvItemExporter):
                fields = self._all_fields()
            indent = settings["FEED_EXPORT_INDENT"]
            exporter: BaseItemExporter = cls(
                file,
                fields_to_export=fields,
                encoding=settings["FEED_EXPORT_ENCODING"],
                indent=None if indent is None else int(indent),
            )
        except (ImportError, NameError, LookupError, TypeError, ValueError) as error:
            raise DistError(f"Cannot set up the exporter for {self._format}: {error}") from None
        return exporter

    def _all_fields(self) -> list[str]:
        """Left to itself, the CSV exporter drops the fields that the first item lacks."""
        fields: dict[str, None] = {}
        for first, step in self._steps():
            for number, data in enumerate(step, first):
                fields |= dict.fromkeys(self._decode(number, data))
        return list(fields)

    def _steps(self) -> Iterator[tuple[int, list[bytes]]]:
        first = 1
        for step in read_list(self._client, self.key, self.count):
            yield first, step
            first += len(step)

    def _decode(self, number: int, data: bytes) -> dict[str, Any]:
        try:
            item = json.loads(data)
        except (ValueError, RecursionError):
            item = None
        if not isinstance(item, dict):
            raise DistError(
                f"Item {number} of {self.key!r} is not a JSON object. Items that another"
                " REDIS_ITEMS_SERIALIZER has stored cannot be exported."
            )
        return item
