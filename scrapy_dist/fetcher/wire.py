"""What the owner of a fetch and its workers send each other.

A seed is a ticket and a request. An answer comes back in pieces, each with the ticket.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from typing import Any, NamedTuple

import msgpack
from scrapy import Request
from scrapy.http import Headers, Response

SCHEMES = ("http", "https")
TICKET_SIZE = 16
MAX_SEED_BYTES = 2**20  # As in seeds.lua.

# A worker's batch is bounded in pieces, not in bytes, and Redis takes 512 MB at most.
_PIECE_BYTES = 2**18


class Piece(NamedTuple):
    ticket: bytes
    attempt: bytes  # A worker may die halfway through an answer, and another then sends it anew.
    last: bool
    data: bytes


def make_seed(number: int, request: Request) -> bytes:
    """The same request under the same number has the same ticket, in any process."""
    meta: dict[str, Any] = {}
    for key, value in request.meta.items():
        with suppress(TypeError, ValueError):  # The rest is the caller's own.
            meta |= json.loads(json.dumps({key: value}))
    packed: bytes = msgpack.packb(
        {
            "url": request.url,
            "method": request.method,
            "headers": dict(request.headers.items()),
            "body": request.body,
            "cookies": request.cookies,
            "meta": json.dumps(meta),
        }
    )
    return number.to_bytes(8) + blake2b(packed, digest_size=TICKET_SIZE - 8).digest() + packed


def read_seed(seed: bytes) -> Request:
    fields = msgpack.unpackb(seed[TICKET_SIZE:])
    # Whoever can write to Redis must not thereby read the workers' disks.
    if fields["url"].partition(":")[0].lower() not in SCHEMES:
        raise ValueError("it is not an HTTP or HTTPS URL")
    return Request(**fields | {"meta": json.loads(fields["meta"]), "dont_filter": True})


def make_pieces(ticket: bytes, outcome: Response | str) -> Iterator[bytes]:
    """`outcome` is a response, or why there is none."""
    if isinstance(outcome, str):
        fields: dict[str, Any] = {"error": outcome}
    else:
        fields = {"status": outcome.status, "final_url": outcome.url, "body": outcome.body}
        fields["headers"] = dict(outcome.headers.items())
    answer, attempt = msgpack.packb(fields, unicode_errors="backslashreplace"), os.urandom(6)
    for start in range(0, len(answer), _PIECE_BYTES):
        end = start + _PIECE_BYTES
        yield msgpack.packb(Piece(ticket, attempt, end >= len(answer), answer[start:end]))


def read_piece(packed: bytes) -> Piece:
    return Piece(*msgpack.unpackb(packed))


def read_answer(answer: bytes) -> dict[str, Any]:
    """Fields of a FetchResult."""
    fields: dict[str, Any] = msgpack.unpackb(answer)
    return fields | {"headers": Headers(fields.get("headers"))}
