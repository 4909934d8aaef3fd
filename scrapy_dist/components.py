"""A base for components that projects subclass in scrapy-redis's manner."""

from functools import cached_property, wraps
from inspect import signature
from typing import Any, Self

from redis import Redis
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from scrapy_dist.connection import get_redis_from_settings
from scrapy_dist.worker.renamed import overrides


class Component:
    """Has its crawler and a client, even if a subclass skips `__init__` or `from_crawler`."""

    crawler: Crawler | None = None
    _settings: BaseSettings = BaseSettings()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not isinstance(own := vars(cls).get("from_crawler"), classmethod):
            return

        @wraps(own.__func__)
        def from_crawler(cls: type, crawler: Crawler, *args: Any, **kwargs: Any) -> Any:
            made = own.__func__(cls, crawler, *args, **kwargs)
            made.crawler, made._settings = crawler, crawler.settings
            return made

        cls.from_crawler = classmethod(from_crawler)  # type: ignore[attr-defined]

    @cached_property
    def server(self) -> Redis:
        """A synchronous client for the project's own use."""
        return get_redis_from_settings(self._settings)

    @classmethod
    def _build(cls, settings: BaseSettings, **options: Any) -> Self:
        """Passes a subclass's constructor the client, and those options that it takes."""
        if overrides(cls, "__init__"):
            parameters = signature(cls).parameters
            takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
            options = {k: v for k, v in options.items() if takes_any or k in parameters}
            if "server" in parameters or takes_any:
                options["server"] = get_redis_from_settings(settings)
        made = cls(**options)
        made._settings = settings
        return made
