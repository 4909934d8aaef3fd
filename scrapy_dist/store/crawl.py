"""The calls that a worker makes. Each is one script, and safe to repeat."""

from dataclasses import dataclass, field
from typing import Any, Literal
from zlib import crc32

from redis import Redis
from redis.exceptions import ResponseError

from scrapy_dist.errors import DistError
from scrapy_dist.store import scripts
from scrapy_dist.store.entry import Claim
from scrapy_dist.store.keys import FORMAT, Keys
from scrapy_dist.store.messages import Batch, Grant, Reply


@dataclass
class Application:
    """The input of join.lua."""

    worker: bytes
    timeout: float
    name: str = ""
    bot: str = ""
    arguments: dict[str, str] | Literal[False] = False  # Digests by name; False is not checked.
    named_job: bool = False
    persist: bool = False
    flush: bool = False
    process_age: float = 0
    needs_new_run: bool = False
    feeds: list[str] = field(default_factory=list)  # Digests of targets that take one writer.
    passive: bool = False  # Shares stats, items or the seen-set, but not the queue.
    polite_fleet: bool = True
    concurrency: int = 8
    delay: float = 0
    host_limits: list[tuple[bytes, int, float]] = field(default_factory=list)


@dataclass
class Admission:
    outcome: str  # See join.lua.
    run: int
    detail: str


class Store:
    def __init__(self, client: Redis, keys: Keys) -> None:
        self.client = client
        self.keys = keys
        self._declared = [key.encode() for key in keys.declared()]

    @property
    def partitions(self) -> list["Store"]:
        """Where hosts, queues, leases and the seen-set are. A whole crawl is its only partition."""
        return [self]

    @property
    def places(self) -> list["Store"]:
        """The crawl's home, which is this store, and its partitions. Each once."""
        return [self, *(each for each in self.partitions if each is not self)]

    def partition_of_host(self, host: bytes) -> "Store":
        return self.partitions[crc32(host) % len(self.partitions)]

    def partition_of_key(self, key: bytes) -> "Store":
        """By a fingerprint or a mark."""
        return self.partitions[int.from_bytes(key[8:10]) % len(self.partitions)]

    def call(self, script: str, **argument: Any) -> Any:
        try:
            return scripts.call(self.client, script, self._declared, argument)
        except ResponseError as error:
            if not str(error).startswith("FORMAT "):
                raise
            raise DistError(
                f"The crawl at {self.keys['meta']} is stored in format {str(error).split()[1]!r},"
                f" and this version of scrapy-dist reads only format {FORMAT}. Upgrade"
                " scrapy-dist, or set DIST_PREFIX or DIST_JOB to start a separate crawl."
            ) from None

    def join(self, application: Application) -> Admission:
        outcome, run, detail = scripts.unpack(self.call("join", **vars(application)))
        return Admission(outcome.decode(), run, detail.decode())

    def exchange(self, batch: Batch) -> Reply:
        # A worker must be able to leave a full Redis: that only moves what is there.
        script = "leave" if batch.leave else "exchange"
        return read_reply(self.call(script, **vars(batch)))

    def exchange_command(self, batch: Batch) -> tuple[Any, ...]:
        """For a caller with a connection of its own. `read_reply` takes the result."""
        return scripts.command("exchange", self._declared, vars(batch))

    def beat(self, run: int, worker: bytes, timeout: float, epoch: int) -> bool:
        """Renew the worker's leases. True if there is news that calls for an exchange."""
        return bool(self.call("beat", run=run, worker=worker, timeout=timeout, epoch=epoch))


def read_reply(result: list[bytes]) -> Reply:
    now, fields = scripts.unpack(result[0]), scripts.named(scripts.unpack(result[1]))
    for name in ("stale", "blocked", "ended"):
        fields[name] = fields.get(name, b"").decode()
    fields["tallies"] = scripts.named(fields.get("tallies", ()))
    fields["verdicts"] = dict(fields.get("verdicts", ()))
    fields["grants"] = [
        Grant._make([*terms, [Claim(lease, body) for lease, body in enumerate(bodies, first)]])
        for *terms, first, bodies in fields.get("grants", ())
    ]
    return Reply(now, **fields)
