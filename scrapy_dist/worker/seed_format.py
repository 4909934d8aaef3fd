"""A seed's bytes as a request: a URL, or a JSON object."""

import json
import math
import re
from codecs import BOM_UTF8
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from scrapy import FormRequest, Request, Spider
from scrapy.http import JsonRequest

MAX_DEPTH = 32
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"
MAX_BYTES = 2**20  # As in lib/seeds.lua.

# Most seeds are like this, and need none of the slower checks.
ORDINARY_URL = re.compile(r"https?://[a-zA-Z0-9.-]+(:[1-9][0-9]{0,3})?(/[!-~]{0,2000})?")

# Whoever can add a seed must not thereby read or write the workers' disks.
_FORBIDDEN_META = ("body_file", "ftp_local_filename", "download_handler")
_HOOKS = ("start", "start_requests", "closed", "spider_idle", "make_request_from_data")
_NOT_IN_HOST = re.compile(r"[\s\"',;<>\\^`{|}]")
_NOT_IN_URL = re.compile(r"[\x00-\x1f]| https?://", re.IGNORECASE)

_TYPES: dict[str, tuple[type, ...]] = {
    "url": (str,),
    "method": (str,),
    "headers": (dict,),
    "cookies": (dict, list),
    "body": (str,),
    "formdata": (dict,),
    "meta": (dict,),
    "cb_kwargs": (dict,),
    "callback": (str,),
    "errback": (str,),
    "priority": (int,),
    "dont_filter": (bool,),
}
_RESERVED = {*_TYPES, "json"}


class BadSeed(ValueError):
    pass


def parse_seed(data: bytes, encoding: str = "utf-8") -> dict[str, Any]:
    """The checked fields of a seed. A bare URL gives only `url`."""
    if len(data) > MAX_BYTES:
        raise BadSeed(f"it has {len(data)} bytes, and the limit is {MAX_BYTES}")
    try:
        text = data.removeprefix(BOM_UTF8).decode(encoding).strip()
    except UnicodeDecodeError as error:
        raise BadSeed(f"it is not {encoding} text: {error.reason}") from None
    fields: dict[str, Any] = _parse_json(text) if text.startswith(("{", '"')) else {"url": text}
    if "url" not in fields:
        raise BadSeed('it has no "url"')
    if "priority" in fields:
        with suppress(ValueError):  # Tables write whole numbers as "2" and 2.0.
            fields["priority"] = int(str(fields["priority"]).removesuffix(".0"))
    if fields.get("dont_filter") in (0, 1):
        fields["dont_filter"] = bool(fields["dont_filter"])
    for name, value in fields.items():
        if (types := _TYPES.get(name)) and type(value) not in types:
            raise BadSeed(f'its "{name}" must be of type {types[0].__name__}')
    fields["url"] = _checked_url(fields["url"].strip())
    check_meta(fields.get("meta", {}))
    has_form = bool(fields.get("formdata") or fields.keys() - _RESERVED)
    if has_form + ("json" in fields) + ("body" in fields) > 1:
        raise BadSeed('it may have only one of "body", "json" and form data (any other key)')
    return fields


def check_meta(meta: dict[str, Any]) -> None:
    for name in _FORBIDDEN_META:
        if name in meta:
            raise BadSeed(f'its "meta" may not set "{name}"')
    # These place the request in the queue, so a bad value would keep the crawl from ending.
    if type(meta.get("download_slot")) in (list, dict):
        raise BadSeed('its "download_slot" must be a name')
    delay = meta.get("delay") or 0
    if type(delay) not in (int, float) or not 0 <= delay < math.inf or "_delay_deadline" in meta:
        raise BadSeed('its "delay" must be a number of seconds')
    if "." in str(meta.get("referrer_policy")):  # Scrapy would import it.
        raise BadSeed('its "referrer_policy" must be the name of a policy, not an import path')


def seed_request(spider: Spider, data: bytes, encoding: str = "utf-8") -> Request:
    fields = parse_seed(data, encoding)
    options = {name: fields.pop(name) for name in _TYPES if name in fields}
    options.setdefault("dont_filter", True)
    for name in ("callback", "errback"):
        if name in options:
            options[name] = _own_method(spider, options[name])
    # Loose keys go into the query unless a method is given, as in scrapy-redis.
    options.setdefault("method", "POST" if "json" in fields or "formdata" in options else "GET")
    form = fields | options.pop("formdata", {})
    if "json" in fields:
        return JsonRequest(**options, body=json.dumps(fields["json"]))
    if form:
        return FormRequest(**options, formdata={k: _form_value(v) for k, v in form.items()})
    return Request(**options)


def _parse_json(text: str) -> dict[str, Any]:
    try:
        fields = json.loads(text)
    except RecursionError:
        raise BadSeed(_TOO_DEEP) from None
    except ValueError as error:
        raise BadSeed(f"it is not valid JSON: {error}") from None
    if type(fields) is str:
        return {"url": fields}
    if text.count("{") + text.count("[") > MAX_DEPTH and _is_too_deep(fields):
        raise BadSeed(_TOO_DEEP)
    return {name: value for name, value in fields.items() if value is not None}


def _is_too_deep(fields: dict[str, Any]) -> bool:
    level: list[Any] = [fields]
    for _ in range(MAX_DEPTH):
        values = (each.values() if type(each) is dict else each for each in level)
        level = [part for each in values for part in each if type(part) in (dict, list)]
    return bool(level)


def _checked_url(url: str) -> str:
    if ORDINARY_URL.fullmatch(url):
        return url
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:  # Its text may quote a password.
        raise BadSeed("its URL has no valid host and port") from None
    if not parts.scheme or not url[len(parts.scheme) :].startswith("://"):
        raise BadSeed("it is not a URL: it must start with a scheme such as https://")
    if parts.scheme == "file":
        raise BadSeed("file: URLs are not accepted as seeds")
    if _NOT_IN_URL.search(url):
        raise BadSeed("it is not one URL: it holds a second one, or a control character")
    if not parts.hostname or _NOT_IN_HOST.search(parts.hostname):
        raise BadSeed("its URL has no valid host")
    return parts.scheme + url[len(parts.scheme) :]


def _own_method(spider: Spider, name: str) -> Any:
    method = None if name.startswith("_") or name in _HOOKS else getattr(spider, name, None)
    package = str(getattr(method, "__module__", "")).partition(".")[0]
    is_method = getattr(method, "__self__", None) is spider
    if not is_method or package in ("scrapy", "scrapy_dist", "scrapy_redis"):
        raise BadSeed(f"{name!r} is not one of the spider's own public methods")
    return method


def _form_value(value: Any) -> Any:
    if type(value) is list:
        return [_form_value(each) if type(each) is not list else json.dumps(each) for each in value]
    return value if type(value) is str else json.dumps(value)
