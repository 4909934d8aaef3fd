"""A seed's bytes as a request: a URL, or a JSON object."""

import json
from typing import Any
from urllib.parse import urlsplit

from scrapy import FormRequest, Request, Spider
from scrapy.http import JsonRequest

MAX_DEPTH = 32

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


class BadSeed(ValueError):
    pass


def parse_seed(data: bytes, encoding: str = "utf-8") -> dict[str, Any]:
    """The checked fields of a seed. A bare URL gives only `url`."""
    try:
        text = data.decode(encoding).removeprefix("\ufeff").strip()
    except UnicodeDecodeError as error:
        raise BadSeed(f"it is not {encoding} text: {error.reason}") from None
    fields = _parse_json(text) if text.startswith("{") else {"url": text}
    if "url" not in fields:
        raise BadSeed('it has no "url"')
    for name, types in _TYPES.items():
        if name in fields and type(fields[name]) not in types:
            raise BadSeed(f'its "{name}" must be of type {types[0].__name__}')
    fields["url"] = _checked_url(fields["url"].strip())
    return fields


def seed_request(spider: Spider, data: bytes, encoding: str = "utf-8") -> Request:
    fields = parse_seed(data, encoding)
    options = {name: fields.pop(name) for name in _TYPES if name in fields}
    options.setdefault("dont_filter", True)
    for name in ("callback", "errback"):
        if name in options:
            options[name] = _own_method(spider, options[name])
    has_json, payload = "json" in fields, fields.pop("json", None)
    form = {**fields, **options.pop("formdata", {})}
    if has_json + bool(form) + ("body" in options) > 1:
        raise BadSeed('it may have only one of "body", "json" and form data')
    if has_json:
        return JsonRequest(**{"method": "POST", **options}, body=json.dumps(payload))
    if form:
        return FormRequest(**options, formdata={k: _form_value(v) for k, v in form.items()})
    return Request(**options)


def _parse_json(text: str) -> dict[str, Any]:
    too_deep = BadSeed(f"it is nested more than {MAX_DEPTH} deep")
    try:
        fields = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise BadSeed(f"it is not valid JSON: {error}") from None
    level = [fields]
    for _ in range(MAX_DEPTH):
        values = (each.values() if type(each) is dict else each for each in level)
        if not (level := [part for each in values for part in each if type(part) in (dict, list)]):
            return {name: value for name, value in fields.items() if value is not None}
    raise too_deep


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise BadSeed(f"it is not a URL: {error}") from None
    if not parts.scheme or not url[len(parts.scheme) :].startswith("://"):
        raise BadSeed("it is not a URL: it must start with a scheme such as https://")
    # Whoever can write to Redis must not thereby read the workers' disks.
    if parts.scheme == "file":
        raise BadSeed("file: URLs are not accepted as seeds")
    if not parts.hostname or " " in parts.netloc:
        raise BadSeed("its URL has no valid host")
    return parts.scheme + url[len(parts.scheme) :]


def _own_method(spider: Spider, name: str) -> Any:
    method = None if name.startswith("_") else getattr(spider, name, None)
    package = getattr(method, "__module__", "").partition(".")[0]
    is_method = getattr(method, "__self__", None) is spider
    if not is_method or package in ("scrapy", "scrapy_dist", "scrapy_redis"):
        raise BadSeed(f"{name!r} is not one of the spider's own public methods")
    return method


def _form_value(value: Any) -> Any:
    if type(value) is list:
        return [_form_value(each) if type(each) is not list else json.dumps(each) for each in value]
    return value if type(value) is str else json.dumps(value)
