"""Reads and shortens a user's list in steps, while others may be using it."""

from collections.abc import Iterator
from hashlib import sha1
from typing import NamedTuple, cast

from redis import Redis

from scrapy_dist.errors import DistError
from scrapy_dist.store import scripts
from scrapy_dist.store.transport import Transport

_STEP_BYTES = 2**19
FIRST_STEP, _MAX_STEP = 10, 1000


class Receipt(NamedTuple):
    length: int
    digest: str


def next_step(count: int, size: int) -> int:
    """How many elements to ask for, after `count` of them had `size` bytes."""
    return max(1, min(_STEP_BYTES * count // max(size, 1), 4 * count, _MAX_STEP))


def read_list(client: Redis, key: str | bytes, length: int) -> Iterator[list[bytes]]:
    """Its first `length` elements."""
    done, count = 0, FIRST_STEP
    last: list[bytes] = []
    while done < length:
        end = min(done + count, length)
        # Reading the last one again shows whether positions have shifted.
        step = cast("list[bytes]", client.lrange(key, done - len(last), end - 1))
        if step[: len(last)] != last or len(step) != len(last) + end - done:
            name = key if isinstance(key, str) else key.decode(errors="replace")
            raise DistError(f"Another program is changing the head of {name!r}. Stop it first.")
        step, last = step[len(last) :], step[-1:]
        yield step
        done, count = end, next_step(len(step), sum(map(len, step)))


def receipt_for(elements: list[bytes]) -> Receipt:
    return Receipt(len(elements), sha1(b"\n".join(elements), usedforsecurity=False).hexdigest())


def remove_from_head(client: Redis, key: str, receipt: Receipt) -> bool:
    """False, with nothing removed, unless the list starts with the receipt's elements."""
    call = scripts.prepare("remove_head", [key.encode()], receipt._asdict())
    return bool(Transport(client).run([call])[0])
