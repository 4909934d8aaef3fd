"""Scripts, and the commands that look at pages without crawling."""

import os

import pytest

from tests.support.judge import each_once
from tests.support.site import tree

SCRIPT = """
from scrapy.crawler import AsyncCrawlerProcess, CrawlerProcess
from scrapy.utils.project import get_project_settings

settings = get_project_settings()
settings.set("REDIS_URL", {url!r})
process = {process}(settings)
{body}
process.start()
"""


def test_inspecting_commands_leave_a_live_crawl_alone(fleet, site):
    worker = fleet.start("contracted", DIST_KEEP_ALIVE=True)
    fleet.wait_until_idle("contracted", workers=1)
    worker.kill()
    client = fleet.redis.client
    client.lpush("contracted:start_urls", f"{site.url}/seed")
    before = {key: client.dump(key) for key in client.scan_iter() if b"bell" not in key}
    site.take_log()

    url, pipeline = f"{site.url}/40", {"ITEM_PIPELINES": {"scrapy_dist.pipelines.RedisPipeline": 1}}
    commands = {
        ("shell", "--spider", "contracted", url, "-c", "response.status"): "200",
        ("fetch", "--spider", "contracted", url): "/161",
        ("parse", "--spider", "contracted", "--pipelines", "-d", "2", url): "'path': '/161'",
        ("check", "contracted"): "OK",
    }
    for command, expected in commands.items():
        result = fleet.command(*command, **pipeline)
        assert expected in result.stdout + result.stderr, result.stderr
        assert result.returncode == 0
    assert "/seed" not in site.counts()
    assert {key: client.dump(key) for key in client.scan_iter() if b"bell" not in key} == before


@pytest.mark.skipif("TEST_REACTOR" in os.environ, reason="the scripts choose their reactor")
@pytest.mark.parametrize("process", ["CrawlerProcess", "AsyncCrawlerProcess"])
def test_crawlers_in_one_process_share_a_crawl_or_keep_apart(fleet, site, process):
    site.route = tree(60, delay=0.01)
    body = "for name in ('tree', 'tree', 'contracted'): process.crawl(name)"
    script = fleet.python("-c", SCRIPT.format(url=fleet.redis.url, process=process, body=body))
    assert script.wait() == 0
    assert script.log.count("Spider closed (finished)") == 3
    assert site.counts() == each_once(60) + each_once(60)


@pytest.mark.skipif("TEST_REACTOR" in os.environ, reason="the script chooses its reactor")
def test_a_script_can_crawl_twice_and_its_arguments_are_checked(fleet, site):
    site.route = tree(10)
    body = """
first = process.crawl("tree", shelf=1)
process.crawl("tree", shelf=2).addErrback(lambda failure: print("refused:", failure.value))
first.addCallback(lambda _: process.crawl("tree", shelf=3))
"""
    source = SCRIPT.format(url=fleet.redis.url, process="CrawlerProcess", body=body)
    script = fleet.python("-c", source)
    script.wait()
    assert "refused: The spider argument 'shelf' differs" in script.log
    assert site.counts() == each_once(10) + each_once(10)
