"""Sends what has changed in this worker's stats, about once a second."""

from collections.abc import Callable
from copy import copy
from typing import Any

from scrapy_dist.store.totals import Rule, stat_op
from scrapy_dist.worker.member import Member, Part

_INTERVAL = 1.0

# Scrapy sets these, but the fleet's value is not simply the last one set.
_CORE_RULES: dict[str, Rule] = {
    "start_time": "min",
    "finish_time": "max",
    "elapsed_time_seconds": "max",
    "memusage/startup": "max",
    "responses_per_minute": "sum",
    "items_per_minute": "sum",
}


class StatsFeed(Part):
    def __init__(
        self, member: Member, read: Callable[[], dict[str, Any]], rules: dict[str, Rule]
    ) -> None:
        self._member = member
        self._read = read
        self._rules = rules
        self._sent: dict[str, tuple[Rule, Any]] = {}
        self._sent_at = 0.0

    def tick(self, now: float) -> None:
        # During an outage the changes add up here, and not in the outbox.
        if now - self._sent_at >= _INTERVAL and not self._member.link.trouble:
            self._sent_at = now
            self.send_changes()

    def send_changes(self) -> None:
        for name, value in list(self._read().items()):
            rule = self._rules.get(name) or _CORE_RULES.get(name, "set")
            sent_rule, sent = self._sent.get(name, (None, None))
            if (rule == sent_rule and _same(sent, value)) or (value is None and rule != "set"):
                continue
            self._sent[name] = (rule, copy(value) if type(value) in (list, dict, set) else value)
            if rule == sent_rule == "sum" and _is_number(value) and _is_number(sent):
                value -= sent
            self._member.send(stat_op(str(name), rule, value))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _same(left: Any, right: Any) -> bool:
    return left is right or (type(left) is type(right) and (left == right) is True)
