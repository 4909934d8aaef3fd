"""What this worker has of one host: permits, the turn, and requests in stock."""

from bisect import insort
from dataclasses import dataclass, field

from scrapy_dist.store.messages import Grant
from scrapy_dist.worker.jobs import Ticket


@dataclass(eq=False, slots=True)
class Lane:
    host: bytes
    stock: list[Ticket] = field(default_factory=list)  # In fetch order.
    permits: int = 0
    allowed: int = 0  # This worker's share; it gives back permits beyond that.
    active: int = 0  # Requests let go whose download has not ended.
    slot_enforces: int = 0  # On a quick host, the limit that Scrapy's own slot holds it to.
    delay: float = 0
    delay_is_news: bool = False  # Learned here, and not yet reported.
    limit: dict[bytes, float] | None = None  # Set by the operator.
    turn: bool = False  # With a delay, one worker at a time may start downloads.
    starting: bool = False  # A request has been let go, and its download has not begun.
    next_at: float = 0
    next_at_is_news: bool = False
    moved_at: float = 0  # When it last got stock or let a request go.

    def add(self, ticket: Ticket) -> None:
        # Local requests are LIFO, as in Scrapy. Stored ones arrive in order.
        if ticket.stored or ticket.request.meta.get("is_start_request"):
            insort(self.stock, ticket, key=lambda each: -each.request.priority)
        else:
            at = 0
            while (
                at < len(self.stock) and self.stock[at].request.priority > ticket.request.priority
            ):
                at += 1
            self.stock.insert(at, ticket)

    def follow_limit(self, grant: Grant) -> None:
        """What was worked out under another limit no longer counts."""
        if (grant.limit or None) != self.limit:
            self.limit, self.delay_is_news = grant.limit or None, False
            self.slot_enforces = 0
            if not self.next_at_is_news:
                self.next_at = 0

    @property
    def has_permit(self) -> bool:
        """Whether only time can keep its next request from going."""
        permits = min(self.permits, self.allowed)
        if self.delay:
            return self.active < permits and self.turn and not self.starting
        # With all of a host's permits, more requests can wait in the slot without breaking the
        # limit. Each then follows the last without a gap, as in plain Scrapy.
        return self.active < (2 * permits if 0 < self.slot_enforces <= permits else permits)

    @property
    def starved(self) -> bool:
        """Whether its stock cannot move without a grant from Redis."""
        return bool(self.stock) and (not self.permits or bool(self.delay and not self.turn))

    def permits_needed(self, stock: int) -> int:
        return min(self.permits, max(self.active, min(self.allowed, self.active + stock)))

    def trim(self, *, resting: bool) -> None:
        """Let go of the permits and the turn that it has no use for."""
        usable = 0 if resting else len(self.stock)
        self.permits = self.permits_needed(usable)
        self.turn = self.turn and bool(self.delay) and (self.starting or usable > 0)
