"""One exchange with a spread crawl: home first, then the partitions that it concerns."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from scrapy_dist.store import scripts
from scrapy_dist.store.messages import Batch, Op, Reply, read_reply
from scrapy_dist.store.spread import Rounds
from scrapy_dist.store.spread.deal import Deal, next_chance
from scrapy_dist.store.spread.delivery import Delivery
from scrapy_dist.store.spread.ferry import Ferry
from scrapy_dist.store.spread.journal import HOME, Journal, Leases, Sorted
from scrapy_dist.store.spread.summary import Summary, read_summary, summary_calls
from scrapy_dist.store.transport import Call

if TYPE_CHECKING:
    from scrapy_dist.store.crawl import Store

# Home hears what happened in the partitions with the next exchange, which comes within:
_IF_AWAITED, _OTHERWISE = 0.01, 0.05
_REWOUND = (
    "A partition went back to an earlier state. Requests and items that had only just been stored"
    " there may be missing."
)


class Session:
    """What one worker id knows of the crawl between its exchanges."""

    def __init__(self, store: "Store", first: Batch, last: "Session | None" = None) -> None:
        self.worker = first.worker
        self.clock_offset = 0.0
        self._store = store
        self._leases = Leases(len(store.partitions))
        self._delivery = Delivery(store, first.run, first.worker, own=True)
        self._ferry = Ferry(store)
        self._peeks = summary_calls(store.partitions)
        self._view: dict[int, Summary] = {}
        self._seq = 0
        self._epoch = -1
        self._news: dict[str, Any] = {}  # For home: see `spread` in exchange.lua.
        self._ops: list[Op] = []  # Likewise.
        if last and last._delivery.stale == "rewound":
            self._ops.append(("fail", 0, "partition_rewound", _REWOUND, ""))

    def exchange(self, batch: Batch) -> Rounds[Reply]:
        if not self._seq:
            yield from self._find_strangers()
        self._delivery.despite_full = bool(batch.leave)
        if not batch.leave:
            return (yield from self._trade(batch))
        reply = yield from self._trade(replace(batch, leave="", want=0, want_seeds=0))
        return reply if reply.stale else (yield from self._leave(batch))

    def _find_strangers(self) -> Rounds[None]:
        """If home has gone back in time, partitions hold leases of workers that it forgot."""
        keys = [each.keys["workers"].encode() for each in self._store.partitions]
        found = yield [Call(key, ("ZRANGE", key, 0, -1)) for key in keys]
        self._ops += [("adopt", worker) for worker in set().union(*found)]

    def _trade(self, batch: Batch) -> Rounds[Reply]:
        work = Sorted(self._store, self._leases, batch.ops)
        looks = self._seems_done and not work.journal and not batch.busy
        if looks:
            yield from self._look(batch)
        was_hungry = bool(self._news.get("unmet"))
        reply = yield from self._ask_home("exchange", batch, work.home, work.journal)
        if reply.stale:
            return reply
        home = scripts.named(reply.spread)
        self._delivery.terms = {"now": reply.now, "leads": reply.leader, "cookies": home["cookies"]}
        if "will" in home:
            yield from self._execute(*home["will"])
        deal = Deal(self._store, self._delivery, self._view, batch, reply)
        yield from deal.make(work, self._seq, home)
        self._news = deal.news
        if stale := self._delivery.stale or self._lost(batch):
            return Reply(now=0, stale=stale, applied=True)
        yield from self._fetch_seeds(batch, reply, home)
        self._ops += [("ring",)] if work.rests else []
        self._add_up(batch, reply)

        unjudged = self._seems_done and not batch.busy and (not looks or home.get("outdated"))
        if self._ops or self._ferry.parcels or (unjudged and not reply.ended):
            reply.more = True
        elif (reply.hungry and not was_hungry) or (self._news["offered"] and home["rivals"]):
            reply.retry_at = min(reply.retry_at or float("inf"), reply.now + _IF_AWAITED)
        elif work.journal or self._news["moved"] or self._news["offered"]:
            reply.retry_at = min(reply.retry_at or float("inf"), reply.now + _OTHERWISE)
        return reply

    @property
    def _seems_done(self) -> bool:
        return bool(self._view) and all(each.empty for each in self._view.values())

    def _lost(self, batch: Batch) -> str:
        return "lost" if any(each.run != batch.run for each in self._view.values()) else ""

    def _see(self, summaries: list[bytes | None]) -> None:
        self._view = dict(enumerate(map(read_summary, summaries), 1))

    def _look(self, batch: Batch) -> Rounds[None]:
        """Home trusts this only if its epoch has not moved since before the look."""
        results = yield self._peeks + self._ferry.calls(batch.seed_type, 0)
        self._see(results[: len(self._peeks)])
        self._ferry.read(results[len(self._peeks) :])
        quiet = self._seems_done and not self._ferry.seeds_outside and not self._lost(batch)
        self._news |= {"looked_at": self._epoch, "quiet": quiet}

    def _ask_home(
        self, script: str, batch: Batch, ops: list[Op], journal: Journal
    ) -> Rounds[Reply]:
        self._seq += 1
        argument = vars(batch) | {
            "seq": self._seq,
            "ops": self._ops + self._ferry.parcels + ops,
            "hosts": [],
            "seed_type": "list",
            "spread": self._news | {"journal": journal.pack()},
        }
        sent = time.monotonic()
        call = self._store.prepare(script, argument, despite_full=self._delivery.despite_full)
        result, *summaries = yield [call, *self._peeks]
        reply = read_reply(result)
        self.clock_offset = reply.now - (sent + time.monotonic()) / 2
        self._see(summaries)
        self._epoch = reply.epoch
        if reply.stale or reply.blocked:  # Nothing has been applied.
            self._seq -= 1
        else:
            self._news, self._ops = {}, []
            self._ferry.arrived()
        return reply

    def _execute(
        self, worker: bytes, seq: int, packed: bytes, leads: bool, died: bool, solo: int
    ) -> Rounds[None]:
        """Delivers the last journal of a worker that has gone, and takes back what it holds."""
        journal = Journal.unpack(packed)
        delivery = Delivery(self._store, self._delivery.run, worker, own=False)
        delivery.terms = self._delivery.terms | {"leads": leads}
        yield from delivery.judge(journal, seq)
        if not delivery.stale:  # Otherwise another worker has done it all.
            yield from delivery.call(
                delivery.parts(journal, seq), delivery.outside(journal, seq, [])
            )
        yield from delivery.take_back(self._leases, died=died, solo=solo)
        self._ops.append(("buried", worker))

    def _fetch_seeds(self, batch: Batch, reply: Reply, home: dict[str, Any]) -> Rounds[None]:
        ferry = self._ferry
        if ferry.owes_receipt or (batch.want_seeds and not reply.seeds_left):
            count = 0 if reply.seeds_left else home.get("seeds_wanted", 0) * reply.workers
            ferry.read((yield ferry.calls(batch.seed_type, count)))
            reply.seeds_left |= ferry.seeds_outside
            reply.more |= bool(count) and ferry.seeds_outside
        reply.wrong_seed_key = ferry.wrong_key
        reply.seeds = [(self._leases.outer(HOME, each[0]), *each[1:]) for each in reply.seeds]

    def _add_up(self, batch: Batch, reply: Reply) -> None:
        for name in ("queued", "limits_version", "failed", "failed_dropped"):
            total = sum(getattr(summary, name) for summary in self._view.values())
            setattr(reply, name, getattr(reply, name) + total)
        chances = [reply.retry_at, next_chance(self._view.values(), batch.lead)]
        reply.retry_at = min(filter(None, chances), default=0) if reply.hungry else 0

    def _leave(self, batch: Batch) -> Rounds[Reply]:
        yield from self._delivery.take_back(self._leases, died=False, solo=0)
        while True:
            yield from self._look(batch)
            reply = yield from self._ask_home("leave", batch, [], Journal())
            if not reply.blocked:
                break
        if not reply.stale and (receipts := self._delivery.forget()):
            yield receipts
        self._add_up(batch, reply)
        return reply
