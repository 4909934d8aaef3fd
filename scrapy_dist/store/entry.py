"""A stored request, as far as the store needs to understand it."""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

_MAX_PRIORITY_BYTES = 126

# The first byte of a body belongs to the store; the rest is the codec's.
_STRIKES = 0x0F
_ITEMS_STORED = 0x10
SUSPECT_STRIKES = 2


class Order(IntEnum):
    """Breaks ties within one priority: lower goes first. Odd ones are LIFO, even ones FIFO."""

    FRONT = 0
    LIFO = 1
    FIFO = 2
    START_LIFO = 3
    START_FIFO = 4


@lru_cache(maxsize=256)
def rank(priority: int, order: Order) -> bytes:
    """Bytes that sort in fetch order. The first one gives the sign and length of the priority."""
    magnitude = min(abs(priority), 256**_MAX_PRIORITY_BYTES - 1)
    size = (magnitude.bit_length() + 7) // 8
    if priority > 0:
        return bytes([128 - size, *(256**size - 1 - magnitude).to_bytes(size), order])
    return bytes([128 + size, *magnitude.to_bytes(size), order])


def new_body(payload: bytes, *, items_stored: bool = False) -> bytes:
    return bytes([_ITEMS_STORED * items_stored]) + payload


class Claim(NamedTuple):
    lease: int
    body: bytes

    @property
    def payload(self) -> bytes:
        return self.body[1:]

    @property
    def suspect(self) -> bool:
        """Its last holders died, so it must run alone to show whether it is the cause."""
        return self.body[0] & _STRIKES >= SUSPECT_STRIKES

    @property
    def items_stored(self) -> bool:
        """It is done again for a lost feed: the items list already has its items."""
        return bool(self.body[0] & _ITEMS_STORED)
