from scrapy_dist.store.fetches import BACKLOG_TALLY
from scrapy_dist.store.messages import Batch, Reply
from scrapy_dist.worker.member import Part
from scrapy_dist.worker.worker import Worker

MAX_BYTES = 16 * 2**20


class Backlog(Part):
    """Sends answers, and starts no download while too many bytes of them wait for the owner."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._member = worker.member
        self._unsent = 0
        self._paused = False
        self._member.parts.append(self)

    def send(self, piece: bytes) -> None:
        self._worker.commit_with_request(("item", piece), len(piece))
        self._worker.commit_with_request(("tally", BACKLOG_TALLY, len(piece), False), 0)
        self._unsent += len(piece)
        self._regulate()

    def apply(self, batch: Batch, reply: Reply) -> None:
        sent = sum(len(op[1]) for op in batch.ops if op[0] == "item")
        # The pieces of an interrupted request are never sent.
        self._unsent = max(0, self._unsent - sent) if self._member.outbox.size else 0
        self._regulate()

    def _regulate(self) -> None:
        member = self._member
        is_full = self._unsent + member.latest.tallies.get(BACKLOG_TALLY, 0) > MAX_BYTES
        if is_full != self._paused:
            self._paused = is_full
            member.crawler.engine.pause() if is_full else member.crawler.engine.unpause()
            member.poke()
        elif is_full:
            member.poke(0.02)  # Only an exchange tells when the owner has caught up.
