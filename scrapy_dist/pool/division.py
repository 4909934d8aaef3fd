"""Which pipelines and feeds belong to the parent, and which to the workers."""

from pathlib import Path
from typing import Any

from scrapy.pipelines.media import MediaPipeline
from scrapy.settings import BaseSettings
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object

from scrapy_dist.errors import DistError
from scrapy_dist.masking import masked_url
from scrapy_dist.pool.launch import FORCED
from scrapy_dist.pool.plan import Plan
from scrapy_dist.worker.feed_targets import JSON_LINES


def keep_own_share(plan: Plan, settings: BaseSettings, *, parent: bool) -> None:
    if plan.items_to_parent:
        in_workers, in_parent = _split_pipelines(settings)
        _set_pipelines(settings, in_parent if parent else in_workers)
    elif parent:
        _check_feeds_are_shareable(settings)
        _set_pipelines(settings, [])
    if parent != plan.items_to_parent:
        settings.setdict({"FEEDS": {}, "FEED_URI": None}, FORCED)


def _split_pipelines(settings: BaseSettings) -> tuple[list[Any], list[Any]]:
    merge = getattr(settings, "get_component_priority_dict_with_base", settings.getwithbase)
    pipelines = build_component_list(merge("ITEM_PIPELINES"))
    staying = [number for number, each in enumerate(pipelines, 1) if _downloads(load_object(each))]
    cut = max(staying, default=0)
    return pipelines[:cut], pipelines[cut:]


def _downloads(pipeline: Any) -> bool:
    is_media = isinstance(pipeline, type) and issubclass(pipeline, MediaPipeline)
    return bool(getattr(pipeline, "runs_in_workers", is_media))


def _set_pipelines(settings: BaseSettings, pipelines: list[Any]) -> None:
    ordered = {pipeline: number for number, pipeline in enumerate(pipelines)}
    settings.setdict({"ITEM_PIPELINES": ordered, "ITEM_PIPELINES_BASE": {}}, FORCED)


def _check_feeds_are_shareable(settings: BaseSettings) -> None:
    """Workers would refuse these one by one, after the first had begun to crawl."""
    for target, options in settings.getdict("FEEDS").items():
        uri = str(target)
        named = "%(dist_worker)" in uri or options.get("uri_params", settings["FEED_URI_PARAMS"])
        lines = options.get("format", Path(uri).suffix[1:]) in JSON_LINES
        mode = options.get("mode") or settings["FEED_MODE"] or "append"
        appends = uri == "stdout:" or (mode == "append" and not options.get("overwrite"))
        if not named and not (lines and appends):
            shown = masked_url(uri) if "//" in uri else uri
            raise DistError(
                f"With --pipelines workers, each worker would write {shown}"
                " over the others. Use --pipelines parent; or put %(dist_worker)s in its name; or"
                " append to one JSON Lines file, with -o and -s FEED_MODE=append."
            )
