"""Fleet totals: stats as the plain text of a Redis hash, and back."""

import json
import math
from datetime import UTC, datetime
from typing import Any, Literal, cast

from scrapy_dist.store.crawl import Store
from scrapy_dist.store.messages import Op

Rule = Literal["sum", "min", "max", "set"]


def stat_op(name: str, rule: Rule, value: Any) -> Op:
    """Merge `value` into the total. What is not a number or a time can only be set."""
    if isinstance(value, datetime):
        return ("stat", name, rule, "datetime", repr(value.timestamp()))
    if isinstance(value, int) and not isinstance(value, bool):
        return ("stat", name, rule, "int", str(int(value)))
    if isinstance(value, float):
        return ("stat", name, rule if math.isfinite(value) else "set", "float", repr(float(value)))
    if isinstance(value, str):
        return ("stat", name, "set", "str", str(value))
    try:
        return ("stat", name, "set", "json", json.dumps(value, default=str))
    except (TypeError, ValueError):
        return ("stat", name, "set", "str", str(value))


def read_totals(store: Store) -> dict[str, Any]:
    # Not a transaction, which a full Redis refuses.
    with store.client.pipeline(transaction=False) as pipeline:
        pipeline.hgetall(store.keys.stats)
        pipeline.hgetall(store.stat_rules)
        values, rules = cast("list[dict[bytes, bytes]]", pipeline.execute())
    return {
        name.decode(): _parse(rules[name].split()[1], text.decode())
        for name, text in sorted(values.items())
        if name in rules
    }


def _parse(type_: bytes, text: str) -> Any:
    match type_:
        case b"int":
            return int(text)
        case b"float":
            return float(text)
        case b"datetime":
            return datetime.fromtimestamp(float(text), UTC)
        case b"json":
            return json.loads(text)
    return text
