"""The partitions' rounds of one exchange: they get their changes, and give out work."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from scrapy_dist.store import scripts
from scrapy_dist.store.messages import Batch, Reply, read_grants
from scrapy_dist.store.spread import Rounds
from scrapy_dist.store.spread.delivery import Answers, Delivery
from scrapy_dist.store.spread.journal import Sorted
from scrapy_dist.store.spread.summary import Summary, read_summary
from scrapy_dist.store.transport import Call

if TYPE_CHECKING:
    from scrapy_dist.store.crawl import Store

_CLAIM_TERMS = ("slots", "depth", "lead", "turn_length", "burst", "stretch")


class Deal:
    """Adds to `reply`, and keeps `view` up to date."""

    def __init__(
        self,
        store: "Store",
        delivery: Delivery,
        view: dict[int, Summary],
        batch: Batch,
        reply: Reply,
    ) -> None:
        self.news: dict[str, Any] = {"moved": False, "offered": False}
        self._store = store
        self._delivery = delivery
        self._view = view
        self._batch = batch
        self._reply = reply
        self._claimed = 0
        self._cookies_needed = 0

    def make(self, work: Sorted, seq: int, home: dict[str, Any]) -> Rounds[None]:
        delivery, batch, reply = self._delivery, self._batch, self._reply
        for place, verdicts in (yield from delivery.judge(work.journal, seq)).items():
            reply.verdicts |= {work.asked[place][n - 1]: each for n, each in verdicts.items()}
        if delivery.stale:
            return
        inputs = delivery.parts(work.journal, seq)
        for report in batch.hosts:
            place = self._store.partition_of_host(report.host).place
            inputs.setdefault(place, {}).setdefault("hosts", []).append(report)
        delivery.terms |= {name: getattr(batch, name) for name in _CLAIM_TERMS}
        delivery.terms["rivals"] = home["rivals"]

        want = batch.want if home["serving"] else 0
        places = self._candidates(inputs, seq)
        quotas = self._first_quotas(places, want)
        answers = yield from self._claim(
            inputs, quotas, delivery.outside(work.journal, seq, work.stats)
        )
        if delivery.stale:
            return
        for place, answer in answers.items():
            reply.verdicts |= {work.pushed[place][n - 1]: each for n, each in answer["verdicts"]}
        untried = [place for place in places if place not in quotas or not answers[place]["unmet"]]
        yield from self._claim({}, self._second_quotas(untried, want - self._claimed), [])
        self.news |= {"want": want, "unmet": max(0, want - self._claimed)}
        reply.hungry = want > self._claimed
        yield from self._read_cookies()

    def _candidates(self, inputs: Answers, seq: int) -> list[int]:
        now, lead = self._reply.now, self._batch.lead
        places = [
            place
            for place, summary in self._view.items()
            if summary.top
            or (summary.queued and 0 < summary.rested_at <= now + lead)
            or 0 < summary.delayed_to <= now
            or (place in inputs and (summary.queued or "ops" in inputs[place]))
        ]
        start = seq % (len(places) or 1)  # Each is first in turn.
        return places[start:] + places[:start]

    def _first_quotas(self, places: list[int], want: int) -> dict[int, int]:
        """Shares out exactly `want` among the places whose best host has the highest priority."""
        tops = {place: self._view[place].top for place in places}
        best = min(filter(None, tops.values()), default=b"")
        # Of a host that is resting, or whose permits this worker has, the priority is not known.
        equals = [place for place, top in tops.items() if top in (best, b"")][:want]
        share, extra = divmod(want, len(equals) or 1)
        return {place: share + (at < extra) for at, place in enumerate(equals)}

    def _second_quotas(self, places: list[int], want: int) -> dict[int, int]:
        """Asks all that have work, even for a little too much: there is no third round."""
        view = self._view
        places = [place for place in places if view[place].queued or view[place].delayed_to]
        return {place: -(-want // len(places)) for place in places} if want > 0 else {}

    def _claim(self, inputs: Answers, quotas: dict[int, int], also: list[Call]) -> Rounds[Answers]:
        for place, quota in quotas.items():
            inputs.setdefault(place, {})["want"] = quota
        answers = yield from self._delivery.call(inputs, also)
        reply = self._reply
        for place, answer in answers.items():
            self._view[place] = read_summary(answer["summary"])
            grants = read_grants(answer["grants"], place, len(self._view) + 1)  # See `Leases`.
            reply.grants += grants
            reply.more |= answer["more"]
            reply.still_parked |= answer["still_parked"]
            self.news["moved"] |= answer["moved"]
            self.news["offered"] |= answer["offered"]
            if answer["left_some"]:
                reply.retry_at = reply.now + self._batch.lead
            if claimed := sum(len(grant.claims) for grant in grants):
                self._claimed += claimed
                self._cookies_needed = max(self._cookies_needed, answer["cookies"])
        return answers

    def _read_cookies(self) -> Rounds[None]:
        """A request may have been stored, with its parent's cookies, since home answered."""
        reply = self._reply
        while self._batch.cookie_cursor >= 0 and reply.cookie_cursor < self._cookies_needed:
            (result,) = yield [self._store.prepare("cookies", {"cursor": reply.cookie_cursor})]
            cookies, reply.cookie_cursor = scripts.unpack(result)
            reply.cookies = list((dict(reply.cookies) | dict(cookies)).items())
            if not cookies:
                return


def next_chance(summaries: Iterable[Summary], lead: float) -> float:
    """When a hungry worker should look again without being rung; 0 for never."""
    times = []
    for summary in summaries:
        times += [summary.rested_at - lead] if summary.rested_at and summary.queued else []
        times += [summary.delayed_to] if summary.delayed_to else []
    return min(times, default=0)
