"""Shares the cookie middleware's jars through a log of changes in Redis.

A change enters the outbox before the requests that its response leads to, and Redis gives a worker
no requests until it has read the log. So a child always finds its parent's cookies.
"""

import time
from collections import Counter
from contextlib import suppress
from http.cookiejar import Cookie
from typing import Any

from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http.cookies import CookieJar

from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.worker.codec.packing import pack, unpack
from scrapy_dist.worker.codec.values import Undecodable, Unencodable, Values
from scrapy_dist.worker.member import Member, Part
from scrapy_dist.worker.private.components import cookie_birth, set_cookie_birth

# The arguments of Cookie, in order, but for `rest`.
_FIELDS = (
    *("version", "name", "value", "port", "port_specified", "domain", "domain_specified"),
    *("domain_initial_dot", "path", "path_specified", "secure", "expires", "discard", "comment"),
    "comment_url",
)


def _cookie_bytes(cookie: Any) -> bytes:
    fields = {name: getattr(cookie, name) for name in _FIELDS}
    fields["expires"] = fields["expires"] and max(-1, min(fields["expires"], 2**62))
    return pack([cookie_birth(cookie), *fields.values(), cookie._rest])


class _Jars(dict[Any, CookieJar]):
    def __init__(self, cookies: "Cookies") -> None:
        self._cookies = cookies

    def __missing__(self, key: Any) -> CookieJar:
        self[key] = CookieJar()
        return self[key]

    def __setitem__(self, key: Any, jar: CookieJar) -> None:
        super().__setitem__(key, jar)
        self._cookies.watch(key, jar)


class Cookies(Part):
    def __init__(self, member: Member, values: Values, middleware: CookiesMiddleware) -> None:
        self._member = member
        self._values = values
        self._cursor = 0
        self._unconfirmed: Counter[bytes] = Counter()  # Our changes outrank what the log says.
        self._applying = False
        self._jars = _Jars(self)
        for key, jar in middleware.jars.items():
            self._jars[key] = jar
        middleware.jars = self._jars  # type: ignore[assignment]

    def watch(self, jar_key: Any, jar: CookieJar) -> None:
        try:
            flat_key = self._values.flatten(jar_key)
        except Unencodable:
            return  # Requests that name this jar are local too.
        inner: Any = jar.jar
        set_cookie, clear = inner.set_cookie, inner.clear

        def watched_set(cookie: Cookie) -> None:
            place = (cookie.domain, cookie.path, cookie.name)
            old = inner._cookies.get(place[0], {}).get(place[1], {}).get(place[2])
            born = cookie_birth(cookie if self._applying or old is None else old) or time.time_ns()
            set_cookie(cookie)
            set_cookie_birth(cookie, born)
            value = b"" if self._applying else _cookie_bytes(cookie)
            if value and (old is None or old is cookie or value != _cookie_bytes(old)):
                self._publish(flat_key, place, value)

        def watched_clear(domain: Any = None, path: Any = None, name: Any = None) -> None:
            if name is None:
                places = [(each.domain, each.path, each.name) for each in inner]
                places = [each for each in places if domain in (None, each[0])]
                places = [each for each in places if path in (None, each[1])]
            else:
                places = [(domain, path, name)]
            for place in () if self._applying else places:
                self._publish(flat_key, place, b"")
            clear(domain, path, name)

        inner.set_cookie, inner.clear = watched_set, watched_clear

    def _publish(self, flat_key: Any, place: tuple[str, str, str], value: bytes) -> None:
        key = pack([flat_key, *place])
        self._unconfirmed[key] += 1
        self._member.send(("cookie", key, value))

    def fill(self, batch: Batch) -> None:
        batch.cookie_cursor = self._cursor

    def apply(self, batch: Batch, reply: Reply) -> None:
        if batch.cookie_cursor < 0:
            return
        if self._unconfirmed:
            self._unconfirmed -= Counter(op[1] for op in batch.ops if op[0] == "cookie")
        self._cursor, self._applying = reply.cookie_cursor, True
        # Oldest first, since that is the order in which they are sent to a site.
        changes = [(unpack(value) if value else [0], key) for key, value in reply.cookies]
        for fields, key in sorted(changes, key=lambda change: change[0][0]):
            if key not in self._unconfirmed:
                with suppress(Undecodable, KeyError):  # Not a jar of ours, or already deleted.
                    self._adopt(key, *fields)
        self._applying = False

    def _adopt(self, key: bytes, born: int, *fields: Any) -> None:
        flat_key, *place = unpack(key)
        jar = self._jars[self._values.inflate(flat_key)]
        if fields:
            jar.set_cookie(set_cookie_birth(Cookie(*fields), born))
        else:
            jar.clear(*place)

    def reset(self, why: str) -> None:
        self._cursor, self._unconfirmed = 0, Counter()
