"""Reads REDIS_URL. No message here quotes it, because it may hold passwords."""

import re
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from redis.connection import parse_url

from scrapy_dist.errors import DistError

Kind = Literal["server", "unix", "cluster", "sentinel"]

_SCHEMES: dict[str, tuple[Kind, bool]] = {
    "redis": ("server", False),
    "rediss": ("server", True),
    "unix": ("unix", False),
    "redis+unix": ("unix", False),
    "redis+cluster": ("cluster", False),
    "rediss+cluster": ("cluster", True),
    "redis+clusters": ("cluster", True),
    "redis+cluster+tls": ("cluster", True),
    "redis+cluster+ssl": ("cluster", True),
    "redis+sentinel": ("sentinel", False),
    "rediss+sentinel": ("sentinel", True),
    "redis+sentinels": ("sentinel", True),
    "redis+sentinel+tls": ("sentinel", True),
    "redis+sentinel+ssl": ("sentinel", True),
    "redis+tls": ("server", True),
    "redis+ssl": ("server", True),
}

_FORMS = {
    "server": "redis://[[user]:password@]host[:port][/db]",
    "unix": "unix://[[user]:password@]/path[?db=N]",
    "cluster": "redis+cluster://[[user]:password@]host:port[,host:port...]",
    "sentinel": "redis+sentinel://[[user]:password@]host:port[,host:port...]/service[/db]",
}
_ENCODE = "with special characters in passwords percent-encoded"


@dataclass(repr=False)
class Location:
    kind: Kind
    nodes: list[tuple[str, int]]
    service: str
    options: dict[str, Any]  # redis-py's keyword arguments: credentials, db, ssl and the query.


def read_url(url: str) -> Location:
    scheme, _, rest = url.strip().partition("://")
    if scheme.lower() not in _SCHEMES:
        raise DistError(
            f"REDIS_URL must look like {_FORMS['server']}, or start with rediss://, unix://,"
            " redis+cluster://, rediss+cluster://, redis+sentinel:// or rediss+sentinel://."
        )
    kind, tls = _SCHEMES[scheme.lower()]
    try:
        location = _read(kind, rest)
    except ValueError:  # Its text may quote a password.
        raise DistError(f"REDIS_URL must look like {_FORMS[kind]}, {_ENCODE}.") from None
    if tls:
        location.options["ssl"] = True
    return location


def _read(kind: Kind, rest: str) -> Location:
    authority, path, query = re.split(r"^([^/?]*)([^?]*)\??", rest)[1:]
    credentials, _, hosts = authority.rpartition("@")
    # An unescaped "/", "?" or "#" in a password would make a host of its first half.
    if "#" in rest or (kind != "unix" and "@" in path + query):
        raise ValueError
    options = _read_query(query)
    username, _, password = credentials.partition(":")
    options |= {k: unquote(v) for k, v in (("username", username), ("password", password)) if v}
    if kind == "unix":
        if hosts not in ("", "localhost") or not path:
            raise ValueError
        return Location(kind, [], "", options | {"unix_socket_path": unquote(path)})
    steps = [unquote(step) for step in path.split("/") if step]
    service = steps.pop(0) if kind == "sentinel" and steps else ""
    if steps:
        (db,) = steps
        options.setdefault("db", int(db))
    if kind == "server" and "," in hosts:
        raise DistError(
            "REDIS_URL lists several hosts, so it must start with redis+cluster:// or"
            " redis+sentinel://."
        )
    nodes = [_read_node(host) for host in hosts.split(",")]
    if kind == "server":
        options |= {k: v for k, v in zip(("host", "port"), nodes[0], strict=True) if v}
        return Location(kind, [], "", options)
    if not all(host for host, _ in nodes) or (kind == "sentinel" and not service):
        raise ValueError
    usual = 26379 if kind == "sentinel" else 6379
    return Location(kind, [(host, port or usual) for host, port in nodes], service, options)


def _read_node(text: str) -> tuple[str, int]:
    parts = urlsplit(f"//{text.strip()}")
    if parts.port == 0:
        raise ValueError
    return unquote(parts.hostname or ""), parts.port or 0


def _read_query(query: str) -> dict[str, Any]:
    # A "+" is itself, as in the rest of the URL: passwords and paths have them, and rarely spaces.
    pairs = parse_qsl(query.replace("+", "%2B"), strict_parsing=True)
    try:
        options: dict[str, Any] = parse_url(f"redis://?{urlencode(pairs)}")  # type: ignore[no-untyped-call]
    except ValueError as error:  # It names only the option.
        raise DistError(f"REDIS_URL has a bad option: {error}") from None
    return options
