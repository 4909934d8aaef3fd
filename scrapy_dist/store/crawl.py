"""The calls that a worker makes. Each is one script, and safe to repeat."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from redis import Redis
from redis.crc import key_slot
from redis.exceptions import ResponseError

from scrapy_dist.errors import DistError
from scrapy_dist.store import scripts
from scrapy_dist.store.keys import CLOSED, FORMAT, Keys
from scrapy_dist.store.messages import Batch, Reply, read_reply
from scrapy_dist.store.spread.exchanger import Exchanger
from scrapy_dist.store.spread.layout import host_position, key_position, plan_layout
from scrapy_dist.store.spread.opening import left_in_partitions, open_partitions
from scrapy_dist.store.transport import Call, Transport, is_cluster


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
    seen: str = "exact"
    seen_ttl: float = 0
    process_age: float = 0
    needs_new_run: bool = False
    feeds: list[str] = field(default_factory=list)  # Digests of targets that take one writer.
    passive: bool = False  # Shares stats, items or the seen-set, but not the queue.
    partitions: int | None = None  # None takes what the crawl has, or the default.
    polite_fleet: bool = True
    concurrency: int = 8
    delay: float = 0
    host_limits: list[tuple[bytes, int, float]] = field(default_factory=list)


@dataclass
class Admission:
    outcome: str  # See join.lua.
    run: int
    detail: str

    @property
    def is_in(self) -> bool:
        return self.outcome in ("starts", "joins", "resumes")


class Store:
    """A crawl's home, or one of its partitions. A crawl that is not spread is both in one."""

    def __init__(self, client: Redis, keys: Keys, replicas: int | None = None) -> None:
        """Writes wait for `replicas`. On a cluster, one node's loss would else tear a commit."""
        self.client = client
        self.keys = keys
        self.place = 0  # Its position in home's `places`.
        self.transport = Transport(
            client, int(is_cluster(client)) if replicas is None else replicas
        )
        self._whole = [key.encode() for key in keys.declared()]
        self._confined = [key.encode() for key in keys.confined()]
        self._must_spread = is_cluster(client) and len(set(map(key_slot, self._whole))) > 1
        self._partitions: list[Store] | None = None  # None while the crawl is not known to exist.
        self._exchanger = Exchanger(self)

    @property
    def is_spread(self) -> bool:
        return self._must_spread or bool(self.place) or self.partitions[0] is not self

    @property
    def partitions(self) -> list["Store"]:
        """Where hosts, queues, leases and the seen-set are."""
        if self._partitions is None:
            meta = self.keys["meta"].encode()
            ((exists, layout),) = self.transport.run(
                [Call(meta, ("HMGET", meta, "format", "partitions"))]
            )
            if exists:
                self._lay_out([int(number) for number in (layout or b"").split()])
        return self._partitions or [self]

    @property
    def places(self) -> list["Store"]:
        """The crawl's home, which is this store, and its partitions. Each once."""
        return [self, *(each for each in self.partitions if each is not self)]

    def partition_of_host(self, host: bytes) -> "Store":
        partitions = self.partitions
        return partitions[host_position(host, len(partitions))]

    def partition_of_key(self, key: bytes) -> "Store":
        """By a fingerprint or a mark."""
        partitions = self.partitions
        return partitions[key_position(key, len(partitions))]

    @property
    def stat_rules(self) -> bytes:
        if self.is_spread:
            return self.keys.beside(self.keys.stats.encode(), "stat_rules")
        return self.keys["stat_rules"].encode()

    def side_keys(self) -> list[bytes]:
        """The keys that a spread crawl keeps beside the user's."""
        if not self.is_spread:
            return []
        keys = self.keys
        receipts = [keys.beside(key.encode(), "receipts") for key in (keys.stats, keys.items)]
        return [
            self.stat_rules,
            *receipts,
            *(keys.beside(k.encode(), "parcel") for k in keys.seeds),
        ]

    def prepare(self, script: str, argument: dict[str, Any], *, despite_full: bool = False) -> Call:
        keys = self._confined if self.is_spread else self._whole
        return scripts.prepare(script, keys, argument, despite_full=despite_full)

    def call(self, script: str, **argument: Any) -> Any:
        try:
            return self.transport.run([self.prepare(script, argument)])[0]
        except ResponseError as error:
            if not str(error).startswith("FORMAT "):
                raise
            if str(error).split()[1] == CLOSED:
                raise DistError(
                    f"A reset or restore of the crawl at {self.keys['meta']} is under way. If it"
                    " was cut short, run `scrapy dist reset` or `restore --replace` again."
                ) from None
            raise DistError(
                f"The crawl at {self.keys['meta']} is stored in format {str(error).split()[1]!r},"
                f" and this version of scrapy-dist reads only format {FORMAT}. Upgrade"
                " scrapy-dist, or set DIST_PREFIX or DIST_JOB to start a separate crawl."
            ) from None

    def join(self, application: Application) -> Admission:
        self._partitions = None
        layout = plan_layout(self, application.partitions, is_new=not self._exists())
        self._lay_out(layout)
        terms = vars(application) | {"layout": " ".join(map(str, layout))}
        result = self.call("join", **terms, elsewhere=left_in_partitions(self))
        outcome, run, detail, opening = scripts.unpack(result)
        admission = Admission(outcome.decode(), run, detail.decode())
        if layout and admission.is_in:
            open_partitions(self, terms | {"run": run, "opening": opening})
        return admission

    def exchange(self, batch: Batch) -> Reply:
        if self.is_spread:
            return self._exchanger.exchange(batch)
        return read_reply(self.call("leave" if batch.leave else "exchange", **vars(batch)))

    def beat(self, run: int, worker: bytes, timeout: float, epoch: int) -> bool:
        """Renew the worker's leases. True if there is news that calls for an exchange."""
        return bool(self.call("beat", run=run, worker=worker, timeout=timeout, epoch=epoch))

    def _exists(self) -> bool:
        return bool(self.partitions and self._partitions is not None)

    def _lay_out(self, numbers: list[int]) -> None:
        partitions = [Store(self.client, replace(self.keys, partition=each)) for each in numbers]
        for place, partition in enumerate(partitions, 1):
            partition.place, partition.transport, partition._partitions = place, self.transport, []
        self._partitions = partitions
