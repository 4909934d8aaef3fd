"""Requests whose last holders died. Each runs alone, so that another death convicts only it."""

from collections import deque

from scrapy_dist.worker.jobs import Job, Ticket
from scrapy_dist.worker.lanes import Lane


class Suspects:
    def __init__(self) -> None:
        self._jobs: deque[Job] = deque()
        self.announced = 0  # The lease that Redis knows to be running alone.

    def add(self, job: Job) -> None:
        self._jobs.append(job)

    @property
    def current(self) -> Job | None:
        while self._jobs and not self._jobs[0].open:
            self._jobs.popleft()
        return self._jobs[0] if self._jobs else None

    def to_announce(self, running: int) -> int:
        """The lease that runs alone, or is about to because nothing else is `running`."""
        job = self.current
        return job.lease if job and (job.lease == self.announced or not running) else 0

    def next_in(self, lane: Lane) -> Ticket | None:
        """The lane's next request that may go."""
        if (job := self.current) is None:
            return lane.stock[0]
        if job.lease != self.announced:
            return None
        return next((ticket for ticket in lane.stock if ticket.job is job), None)
