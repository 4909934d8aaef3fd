"""Speaks to the store as a worker would, without Scrapy."""

import os
from hashlib import blake2b

from scrapy.settings import Settings

from scrapy_dist.config import read_config
from scrapy_dist.store.crawl import Application, Store
from scrapy_dist.store.entry import Order, new_body, rank
from scrapy_dist.store.messages import KEY_SIZE, Batch, HostReport, Push


def open_store(redis):
    return Store(redis.client, read_config(Settings(), "books").keys)


def key(text):
    return blake2b(str(text).encode(), digest_size=KEY_SIZE).digest()


def push(payload, host=b"a", priority=0, order=Order.LIFO, **fields):
    fields.setdefault("fingerprint", key(payload))
    return ("push", *Push(host, rank(priority, order), new_body(payload), **fields))


class Actor:
    def __init__(self, store, **terms):
        self.store = store
        self.id = os.urandom(6).hex().encode()
        self.admission = store.join(Application(self.id, timeout=1000, **terms))
        self.seq = 0
        self.held = {}  # Host and payload, by lease.
        self.permits = {}
        self.last = None

    def exchange(self, *ops, **fields):
        """Gives back the permits of whatever the ops let go of."""
        self.seq += 1
        done = [self.held.pop(op[1])[0] for op in ops if op[0] in ("ack", "back", "fail") and op[1]]
        reports = []
        for host in set(done):
            kept = min(self.permits[host], sum(each == host for each, _ in self.held.values()))
            self.permits[host] = kept
            reports.append(HostReport(host, kept, kept, 0, False, 0, -1))
        fields = {"slots": 1000, "can_lead": True, "hosts": reports, **fields}
        batch = Batch(self.admission.run, self.id, self.seq, 1000, list(ops), **fields)
        reply = self.store.exchange(batch)
        self.last = (batch, reply)
        for grant in reply.grants:
            self.permits[grant.host] = self.permits.get(grant.host, 0) + grant.permits
            self.held |= {claim.lease: (grant.host, claim.payload) for claim in grant.claims}
        return reply

    def acks(self):
        return [("ack", lease) for lease in self.held]

    def die(self):
        """Puts its deadline in the past."""
        self.store.client.zadd(self.store.keys["workers"], {self.id: 1}, xx=True)
