"""Reads REDIS_URL. No message here quotes it, because it may hold passwords."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from inspect import signature
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from redis import Redis, SSLConnection
from redis.cluster import REDIS_ALLOWED_KEYS, RedisCluster
from redis.connection import AbstractConnection, parse_url, to_bool

from scrapy_dist.errors import DistError
from scrapy_dist.store.misdirection import Node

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
_ENCODE = "with known options only, and special characters in passwords percent-encoded"

_OPTIONS = {"sentinel_username", "sentinel_password", "sentinel_ssl", *REDIS_ALLOWED_KEYS}.union(
    *(signature(cls).parameters for cls in (Redis, RedisCluster, AbstractConnection, SSLConnection))
)


@dataclass(repr=False)
class Location:
    kind: Kind
    nodes: list[Node]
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


def check_option(name: str, setting: str) -> None:
    if name not in _OPTIONS:
        guess = "".join(f" Did you mean {each}?" for each in get_close_matches(name, _OPTIONS, 1))
        raise DistError(f"{setting} has the unknown option {name!r}.{guess}")


def _read(kind: Kind, rest: str) -> Location:
    authority, path, query = re.split(r"^([^/?]*)([^?]*)\??", rest)[1:]
    credentials, _, hosts = authority.rpartition("@")
    # An unescaped "/", "?" or "#" in a password would make a host of its first half.
    if "#" in rest or ("@" in path + query and (kind != "unix" or credentials)):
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


def _read_node(text: str) -> Node:
    parts = urlsplit(f"//{text.strip()}")
    if parts.port == 0:
        raise ValueError
    return unquote(parts.hostname or ""), parts.port or 0


def _read_query(query: str) -> dict[str, Any]:
    # A "+" is itself, as in the rest of the URL: passwords and paths have them, and rarely spaces.
    pairs = parse_qsl(query.replace("+", "%2B"), strict_parsing=True)
    after_password = False
    for name, _ in pairs:
        if after_password and name not in _OPTIONS:  # It may be the rest of one that has an "&".
            raise ValueError
        check_option(name, "REDIS_URL")
        after_password = "password" in name
    try:
        options: dict[str, Any] = parse_url(f"redis://?{urlencode(pairs)}")  # type: ignore[no-untyped-call]
    except ValueError as error:  # It names only the option.
        raise DistError(f"REDIS_URL has a bad option: {error}") from None
    switches = [name for name in ("ssl", "sentinel_ssl", "decode_responses") if name in options]
    return options | {name: to_bool(options[name]) for name in switches}  # type: ignore[no-untyped-call]
