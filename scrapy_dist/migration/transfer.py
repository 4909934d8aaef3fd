"""Writes a scrapy-redis crawl into ours, as a worker that takes no requests."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from redis import Redis
from scrapy import Request
from scrapy.crawler import Crawler

from scrapy_dist.config import read_config, scrapy_redis_keys
from scrapy_dist.errors import DistError
from scrapy_dist.migration.requests import BadRequest, Converter, start_mark
from scrapy_dist.migration.source import Source
from scrapy_dist.store.crawl import Application, Store
from scrapy_dist.store.inheritance import migrated_run, note_migration
from scrapy_dist.store.messages import Batch, Op, Reply
from scrapy_dist.store.seen import seen_refusal
from scrapy_dist.store.server import inspect_server
from scrapy_dist.store.status import read_status
from scrapy_dist.worker.filtering import shorten
from scrapy_dist.worker.jobs import failure_record
from scrapy_dist.worker.renamed import overrides

_MAX_NAMED = 20


@dataclass
class Outcome:
    queued: int = 0
    known: int = 0  # Requests that our crawl had already.
    seen: int = 0
    bad: int = 0
    examples: list[BadRequest] = field(default_factory=list)
    repeats_start: bool = False


class Transfer:
    def __init__(self, crawler: Crawler, client: Redis) -> None:
        name, settings = crawler.spidercls.name, crawler.settings
        self._crawler = crawler
        self._config = read_config(settings, name, crawler.spidercls)
        if self._config.flush_on_start:
            raise DistError(
                "SCHEDULER_FLUSH_ON_START is set, so the first worker would delete what is carried"
                " over. Remove it from the settings."
            )
        inspect_server(client).check()
        if Store(client, self._config.keys).is_spread or (self._config.partitions or 1) > 1:
            raise DistError(
                "A scrapy-redis crawl can be carried over only on a single server, into a crawl"
                " with one partition."
            )
        self._converter = Converter(crawler)
        own_filter = self._converter.own_filter
        self.source = Source(client, *scrapy_redis_keys(settings, name), own_filter=own_filter)
        # A new run deletes the stats key, which scrapy-redis uses too.
        keys = self._config.keys
        self._store = Store(client, replace(keys, stats=keys["migration_stats"]))
        self._worker = os.urandom(6).hex().encode()
        self._run = self._seq = 0

    def run(self, advance: Callable[[int], None], *, again: bool) -> Outcome:
        repeat = self._join(again)
        outcome = Outcome(seen=self.source.seen)
        try:
            for members in self.source.fingerprints():
                self._send([("inherit", [shorten(member) for member in members], [])])
                advance(len(members))
            for pickles in self.source.requests():
                self._carry(pickles, outcome, list_failures=not repeat)
                advance(len(pickles))
            outcome.repeats_start = not self._mark_start_urls()
            self.source.check_unchanged()
            note_migration(self._store, self._run)
        finally:
            self._seq += 1
            self._store.exchange(replace(self._batch([]), leave="stop"))
        return outcome

    def _join(self, again: bool) -> bool:
        """Returns whether this run has been migrated into before."""
        config, status = self._config, read_status(self._store)
        if status.workers:
            raise DistError(
                "Workers of this crawl are running. Stop them first. One that was killed counts"
                " until DIST_WORKER_TIMEOUT has passed."
            )
        earlier = migrated_run(self._store)
        if earlier and status.reason and not again:
            raise DistError(
                "This crawl has been carried over before, and its run has ended. Pass --again to"
                " queue the same requests once more."
            )
        application = Application(
            worker=self._worker,
            timeout=config.worker_timeout,
            name="migration",
            bot=self._crawler.settings["BOT_NAME"],
            named_job=config.keys.job is not None,
            persist=config.persist,
            seen=config.seen,
            seen_ttl=config.seen_ttl,
            passive=True,
        )
        admission = self._store.join(application)
        if admission.outcome == "bot":
            raise DistError(
                f"The crawl belongs to the project {admission.detail!r}. Set DIST_PREFIX."
            )
        if admission.outcome == "seen":
            raise seen_refusal(config.keys.spider, admission, application)
        if admission.outcome not in ("starts", "resumes"):
            raise DistError(
                "This job has ended, or is closing. Set another DIST_JOB, or try later."
            )
        self._run = admission.run
        return earlier == admission.run

    def _carry(self, pickles: list[bytes], outcome: Outcome, *, list_failures: bool) -> None:
        pushes: list[Op] = []
        failures: list[Op] = []
        marks = []
        for pickled in pickles:
            try:
                request, push = self._converter.convert(pickled)
            except BadRequest as error:
                outcome.bad += 1
                outcome.examples += [error][: _MAX_NAMED - len(outcome.examples)]
                if list_failures:
                    failures.append(
                        ("fail", 0, *failure_record("undecodable", str(error), error.url))
                    )
                continue
            pushes.append(("push", *push))
            if request.dont_filter and request.meta.get("is_start_request"):
                marks.append(start_mark(request))
        known = len(self._send([*pushes, *failures, ("inherit", [], marks)]).verdicts)
        outcome.queued += len(pushes) - known
        outcome.known += known

    def _mark_start_urls(self) -> bool:
        """Returns whether no start request will be fetched again.

        Unfiltered requests leave no trace. But a crawl that has a queue has handed out a few
        `start_urls` at its outset. Code in start() may log in, so it must run again.
        """
        spidercls = self._crawler.spidercls
        if overrides(spidercls, "start") or overrides(spidercls, "start_requests"):
            return False
        urls = getattr(spidercls, "start_urls", None)
        if not isinstance(urls, list | tuple) or not urls:
            return hasattr(spidercls, "setup_redis")
        at_outset = self._crawler.settings.getint("CONCURRENT_REQUESTS")
        if not self.source.queued or len(urls) > at_outset:
            return False
        self._send([("inherit", [], [start_mark(Request(url)) for url in urls])])
        return True

    def _batch(self, ops: list[Op]) -> Batch:
        return Batch(self._run, self._worker, self._seq, self._config.worker_timeout, ops)

    def _send(self, ops: list[Op]) -> Reply:
        self._seq += 1
        reply = self._store.exchange(self._batch(ops))
        if reply.stale:
            raise DistError("Redis lost track of the migration. Run it again.")
        return reply
