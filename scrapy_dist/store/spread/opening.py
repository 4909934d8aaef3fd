"""The partitions' share in a worker's joining."""

from typing import TYPE_CHECKING, Any

from scrapy_dist.errors import DistError
from scrapy_dist.store.spread.delivery import Delivery
from scrapy_dist.store.spread.summary import read_summary, summary_calls

if TYPE_CHECKING:
    from scrapy_dist.store.crawl import Store


def left_in_partitions(store: "Store") -> dict[str, Any]:
    """What join.lua needs to tell whether the last run is really over."""
    summaries = list(map(read_summary, store.transport.run(summary_calls(store.places[1:]))))
    return {
        "queued": sum(each.queued for each in summaries),
        "work": not all(each.empty for each in summaries),
        "parked": any(each.parked for each in summaries),
    }


def open_partitions(store: "Store", terms: dict[str, Any]) -> None:
    calls = [partition.prepare("open", terms) for partition in store.partitions]
    # Stats of a later run than the last empty the key.
    calls.append(Delivery(store, terms["run"], terms["worker"], own=True).deliver_stats(0, []))
    for partition, is_open in zip(store.partitions, store.transport.run(calls), strict=False):
        if not is_open:
            raise DistError(
                f"The partition at {partition.keys['meta']} has lost its part of this run, so the"
                " crawl cannot be completed. Restore that node's data, or start again with"
                " `scrapy dist reset`."
            )
