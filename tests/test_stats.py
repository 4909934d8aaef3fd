import json
import re
from datetime import UTC, datetime

from tests.support.judge import each_once
from tests.support.site import tree


def test_totals_are_exact_and_each_worker_keeps_its_own(fleet, site):
    site.route = tree(200, delay=0.02)
    workers = fleet.crawl(3, "counting")
    totals = fleet.status("counting").stats
    expected = {
        "pages": 200,
        "halves": 100.0,
        "huge": 200 * (2**53 + 1),
        "highest": 199,
        "lowest": -199,
        "latest": datetime(2020, 1, 1, 0, 0, 0, 199, UTC),
        "label": "héllo",
        "answer": 42,
        "shape": {"a": [1, None]},
        "item_scraped_count": 200,
        "scheduler/enqueued": 200,
        "scheduler/dequeued": 200,
        "dupefilter/filtered": 200,
        "finish_reason": "finished",
    }
    assert {name: totals[name] for name in expected} == expected
    assert [type(totals[name]) for name in expected] == [type(v) for v in expected.values()]
    assert totals["start_time"] < totals["finish_time"]
    assert fleet.redis.client.hget("counting:stats", "pages") == b"200"

    for worker in workers:
        own = int(re.search(r"own pages: (\d+)", worker.log)[1])
        assert own == sum(hit.worker == worker.name for hit in site.log)
    assert any("'pages': 200" in w.log.partition("Totals of all workers")[2] for w in workers)

    status = json.loads(fleet.command("dist", "status", "counting", "--json").stdout)
    counts = {"queued": 0, "in_flight": 0, "seen": 199, "failed": 0, "workers": 0}
    assert status | counts | {"state": "finished"} == status
    assert status["stats"]["pages"] == 200
    assert re.search(r"^state +finished", fleet.command("dist", "status", "counting").stdout, re.M)


def test_our_stats_and_filter_work_under_scrapys_own_scheduler(fleet, site):
    site.route = tree(200, delay=0.01)
    own = {
        "env": {"PLAIN": "1"},
        "STATS_CLASS": "scrapy_dist.stats.RedisStatsCollector",
        "DUPEFILTER_CLASS": "scrapy_dist.dupefilter.RFPDupeFilter",
        "ITEM_PIPELINES": {"scrapy_dist.pipelines.RedisPipeline": 1},
    }
    fleet.crawl(2, "tree", **own)
    # Each has a queue of its own, so each fetches the unfiltered start URL.
    assert site.counts() == each_once(200) + each_once(1)
    assert (
        fleet.status("tree").stats["item_scraped_count"] == len(fleet.stored_items("tree")) == 201
    )
    site.take_log()
    fleet.crawl(1, "tree", **own)
    assert site.counts() == each_once(200)
