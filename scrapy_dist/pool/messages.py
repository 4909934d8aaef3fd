"""What a worker and its parent say to each other, over a pipe."""

from dataclasses import dataclass


@dataclass
class Report:
    member: bytes = b""  # Its id in Redis, once it has joined.
    pages: int = 0
    items: int = 0  # Scraped here, not handed to the parent.
    lost_items: int = 0
    strain: float = 0  # How much of the time its event loop had work, from 0 to 1.
    fullness: float = 0  # How much of CONCURRENT_REQUESTS is in use, from 0 to 1.
    hungry: bool = True  # It got fewer requests than it asked for.
    siblings_wanted: int = 0  # Calls of `request_sibling` so far.
    reason: str = ""  # Why it has closed.
    error: bool = False


@dataclass(frozen=True)
class Order:
    """The answer to a report."""

    parent: bytes = b""  # Its id in Redis.
    stop: bool = False
    hold: bool = False  # The parent is behind with items.
