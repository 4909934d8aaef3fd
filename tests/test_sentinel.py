"""Clients follow the primary that the sentinels name."""

import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import RedisError
from scrapy.settings import Settings

from scrapy_dist.connection import address, explained, get_redis, store_client
from scrapy_dist.errors import DistError
from tests.support.connecting import closed_port, refusal
from tests.support.fleet import Fleet
from tests.support.judge import each_once
from tests.support.sentinel import PASSWORD, SENTINEL_PASSWORD, SERVICE, Watched
from tests.support.site import tree
from tests.support.waiting import wait_for


@pytest.fixture
def watched(tmp_path):
    with Watched(tmp_path) as watched:
        yield watched


@pytest.mark.parametrize(("fault", "replicas"), [("killed", 1), ("replaced", 0)])
def test_a_failover_in_mid_crawl_loses_nothing(tmp_path, site, fault, replicas):
    pages, held = tree(400, delay=0.02), threading.Event()

    def route(hit):  # The crawl cannot end before the failover.
        page = pages(hit)
        page.until = held if hit.path == "/90" else None
        return page

    site.route = route
    with (
        Watched(tmp_path, sentinels=3 if fault == "killed" else 1) as watched,
        Fleet(tmp_path, watched, site) as fleet,
    ):
        workers = fleet.start_many(3, "unfiltered", LOG_LEVEL="DEBUG", DIST_WAIT_REPLICAS=replicas)
        fleet.wait_for_hits(80)
        if fault == "killed":
            watched.first.kill()
            watched.be_quick()
        else:
            watched.sentinels[0].ask("FAILOVER", SERVICE)
        wait_for(lambda: watched.client is watched.second.client, what="the failover")
        wait_for(lambda: any(c["cmd"].startswith("eval") for c in watched.client.client_list()))
        held.set()
        fleet.expect("finished", *workers)
        assert set(site.counts()) == set(each_once(400))
        stored = Counter((item["path"], item["part"]) for item in fleet.stored_items("unfiltered"))
        assert stored == {(path, part): 1 for path in each_once(400) for part in (1, 2)}
        for worker in workers:
            assert f"{watched.hosts}/{SERVICE}/0" in worker.log
            assert "hunter2" not in worker.log


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_worker_that_starts_during_a_failover_waits_for_it(tmp_path, watched, site, fault):
    site.route = tree(20)
    watched.first.process.send_signal(fault)
    with Fleet(tmp_path, watched, site) as fleet:
        worker = fleet.start("tree")
        worker.wait_for_log("Waiting up to 60 s for it to recover")
        watched.be_quick()
        fleet.expect("finished", worker)
    watched.first.kill()
    assert site.counts() == each_once(20)
    assert "hunter2" not in worker.log


@pytest.mark.parametrize("fault", ["frozen", "replaced"])
def test_a_blocking_read_leaves_the_old_primary(watched, fault):
    # Neither a timeout nor the old primary's demotion can end this read.
    watched.first.client.execute_command("ACL SETUSER default -replicaof -slaveof -client|kill")
    client = get_redis(watched.url, socket_timeout=None)
    where = address(client)
    with ThreadPoolExecutor() as threads:
        reading = threads.submit(client.blpop, ["bell"], 0)
        try:
            wait_for(lambda: watched.first.client.info()["blocked_clients"])
            if fault == "frozen":
                watched.first.process.send_signal(signal.SIGSTOP)
                watched.be_quick()
            else:
                watched.sentinels[0].ask("FAILOVER", SERVICE)
            assert isinstance(reading.exception(30), RedisError)
            client.rpush("bell", "rung")
        finally:
            watched.first.kill()
    assert watched.second.client.lpop("bell") == b"rung"
    assert address(client) == where


def test_sentinels_that_are_down_stop_nobody(watched):
    with closed_port() as down:
        url = watched.url_by(f"127.0.0.1:{down},{watched.hosts}", query="")
        params = {"sentinel_password": SENTINEL_PASSWORD}
        client = store_client(Settings({"REDIS_URL": url, "REDIS_PARAMS": params, "REDIS_DB": 2}))
        client.set("key", "one")
        assert list(watched.client.info("keyspace")) == ["db2"]
        watched.sentinels[0].process.send_signal(signal.SIGSTOP)
        client.connection_pool.disconnect()
        assert client.get("key") == b"one"
        client.close()
    wait_for(lambda: all("sentinel" not in each.name for each in threading.enumerate()))


def test_a_url_that_does_not_fit_says_what_to_write(watched):
    hosts, primary = watched.hosts, f"127.0.0.1:{watched.first.port}"
    assert "sentinel_password" in refusal(watched.url_by(hosts, query=""))
    assert "sentinel_password" in refusal(watched.url + "x")
    assert "Redis at" in refusal(watched.url.replace(PASSWORD, "hunter2-wrong"))
    assert f"has no service 'other' (it has '{SERVICE}')" in refusal(watched.url_by(hosts, "other"))
    by_primary = watched.url_by(primary, query=f"sentinel_password={PASSWORD}")
    assert "it is no sentinel" in refusal(by_primary)

    plain = f"redis://:{SENTINEL_PASSWORD}@{hosts}"
    assert f'"redis+sentinel://:PASSWORD@{hosts}/{SERVICE}"' in refusal(plain)
    assert f'"redis+sentinel://:PASSWORD@{hosts}/{SERVICE}/3"' in refusal(f"{plain}/3")
    replica = f"redis://:{PASSWORD}@127.0.0.1:{watched.second.port}"
    assert f'"redis://:PASSWORD@{primary}"' in refusal(replica)
    for url, cause in ((plain, "is a sentinel"), (replica, "is a replica")):
        with pytest.raises(DistError, match=cause), explained(client := get_redis(url)):
            client.rpush("seeds", "one")
