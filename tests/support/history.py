"""Writes a history of the past, with the code that workers use and a clock that is set."""

from scrapy_dist.store import scripts

_REPLAY = """
local FORMAT, K = ARGV[2], {meta = KEYS[1]}
--include crawl
--include history
local present = now
crawl.started = present - input[1][1] - input[1][5]
crawl.opened = crawl.started
for _, report in ipairs(input) do
  now = present - report[1]
  record_progress(unpack(report, 2))
end
save_crawl()
"""


def record_past(store, reports):
    """Each report is its age in seconds, then the arguments of `progress_op`. Oldest first."""
    store.client.eval(
        scripts._expand(_REPLAY), 1, store.keys["meta"], scripts.pack(reports), scripts.FORMAT
    )
