"""A site with every kind of outcome, and what a fetch of it must return."""

import random
import socket
from functools import cache
from pathlib import Path

from tests.support.site import Page


def outcomes(hit):
    _, kind, name = hit.path.split("/", 2)
    match kind:
        case "ok":
            return Page(name)
        case "slow":
            return Page(name, delay=0.2)
        case "missing":
            return Page(name, status=404)
        case "broken":
            return Page(name, status=500)
        case "moved":
            return Page(status=302, headers=[("Location", hit.query.get("to", f"/ok/{name}"))])
        case "hang-up":
            return None
    raise AssertionError(hit.path)


@cache
def _refusing_socket():
    """Bound and not listening, so that no other server can take its port."""
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    return held


def mixed_urls(site, count, hosts=4):
    """URLs, some of them twice, each with the status and body that it must give."""
    choose, closed, urls = random.Random(1), _refusing_socket().getsockname()[1], []
    for number in range(count):
        base, body = site.host_url(choose.randint(1, hosts)), str(number).encode()
        kinds = {
            (f"{base}/ok/{number}", 200, body): 69,
            (f"{base}/slow/{number}", 200, body): 1,
            (f"{base}/ok/again", 200, b"again"): 5,
            (f"{base}/moved/{number}", 200, body): 5,
            (f"{base}/missing/{number}", 404, body): 10,
            (f"{base}/broken/{number}", 500, body): 3,
            (f"{base}/hang-up/{number}", None, b""): 2,
            (f"http://127.0.0.1:{closed}/{number}", None, b""): 3,
            (f"no-url-{number}", None, b""): 2,
        }
        urls += choose.choices(list(kinds), list(kinds.values()))
    return urls


def children(pid):
    """Those of all its threads."""
    return [child for child in _processes() if _status(child)[1:2] == [str(pid)]]


def worker_of(pid):
    found = (child for child in children(pid) if b"scrapy_dist.fetcher" in _read(child, "cmdline"))
    return next(found, None)


def is_alive(pid):
    return _status(pid)[:1] not in ([], ["Z"])


def _processes():
    return [int(path.name) for path in Path("/proc").glob("[0-9]*")]


def _status(pid):
    return _read(pid, "stat").decode(errors="replace").rpartition(")")[2].split()


def _read(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""
