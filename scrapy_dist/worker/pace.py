"""How long downloads take here, and what follows: how much to stock, and who gets the slots."""

import time

_SLOW = 0.25  # A host is slow past this, if that is also several times what is usual.
_MAX_SLOW_HOSTS = 10_000
_DEMAND_WINDOW = 0.5


class Pace:
    """Left alone, slow hosts would collect the worker's slots: they keep each one longest."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self.usual = 0.0  # How long a request keeps its permit; a geometric mean.
        self._slow_hosts: dict[bytes, None] = {}
        self._slow_active = 0
        self._quick_active = 0
        self._peaks = [0, 0]  # Of quick downloads at once, in this window and the last.
        self._window_ends = 0.0
        self._ended_at = 0.0

    def is_slow(self, host: bytes) -> bool:
        return host in self._slow_hosts

    @property
    def room_for_slow(self) -> bool:
        """Slow hosts get a sixteenth of the slots, and whatever the others have no use for."""
        self._age_peaks()
        demand = max(self._peaks)
        spare = self._slots - demand - 1 if demand else self._slots
        return self._slow_active < max(self._slots // 16, spare, 1)

    def started(self, *, slow: bool) -> None:
        if slow:
            self._slow_active += 1
        else:
            self._quick_active += 1
            self._age_peaks()
            self._peaks[0] = max(self._peaks[0], self._quick_active)

    def ended(self, host: bytes, took: float, *, slow: bool) -> None:
        """`slow` is as it was when the download started."""
        if slow:
            self._slow_active -= 1
        else:
            self._quick_active -= 1
        self._slow_hosts.pop(host, None)
        if self.usual and took > max(_SLOW, 5 * self.usual):
            self._slow_hosts[host] = None
            if len(self._slow_hosts) > _MAX_SLOW_HOSTS:
                del self._slow_hosts[next(iter(self._slow_hosts))]
        took, self._ended_at = max(took, 1e-4), time.monotonic()
        self.usual = self.usual * (took / self.usual) ** 0.05 if self.usual else took

    def stalled(self, seconds: float) -> None:
        """Stock went unused for this long. If nothing else has moved either, stock less."""
        if time.monotonic() - self._ended_at > seconds / 2:
            self.usual = max(self.usual, seconds)

    def _age_peaks(self) -> None:
        now = time.monotonic()
        if now > self._window_ends:
            recent = now < self._window_ends + _DEMAND_WINDOW
            self._peaks = [0, self._peaks[0] if recent else 0]
            self._window_ends = now + _DEMAND_WINDOW
