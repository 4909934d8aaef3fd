"""What goes wrong at start gets one message, a non-zero exit, and shows no password."""

import random
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from scrapy.settings import Settings

from scrapy_dist.config import read_config
from scrapy_dist.connection import address, store_client
from scrapy_dist.errors import DistError
from scrapy_dist.worker.politeness import limit_terms
from tests.support.actor import Actor
from tests.support.connecting import closed_port
from tests.support.judge import each_once
from tests.support.redis_server import RedisServer
from tests.support.site import tree
from tests.support.waiting import wait_for
from tests.test_runs import refused


def test_an_unusable_redis_is_named_without_its_password(fleet, tmp_path):
    with (
        RedisServer(tmp_path / "locked", password="right") as locked,
        socket.create_server(("127.0.0.1", 0)) as silent,
        closed_port() as closed,
    ):
        ports = {
            closed: "refused",
            locked.port: "user name or password",
            silent.getsockname()[1]: "Timeout",
        }
        for port, cause in ports.items():
            worker = fleet.start("tree", REDIS_URL=f"redis://:hunter2@127.0.0.1:{port}")
            worker.wait()
            refused(worker, cause, str(port))
            assert "hunter2" not in worker.log
        good = f"redis://:right@127.0.0.1:{locked.port}/3"
        fleet.crawl(1, "tree", REDIS_URL=good)
    assert len(fleet.site.log) == 200


def test_a_worker_waits_for_a_redis_that_is_loading_its_data(fleet, site, tmp_path):
    site.route = tree(5)
    slow = ("--key-load-delay", "10000", "--loading-process-events-interval-bytes", "1024")
    with RedisServer(tmp_path / "slow", *slow) as redis, ThreadPoolExecutor() as threads:
        redis.client.mset({f"key{n}": random.Random(n).randbytes(1024) for n in range(3000)})
        redis.client.save()
        redis.kill()
        loaded = threads.submit(redis.start)
        patient, stopped = (fleet.start("tree", REDIS_URL=redis.url) for _ in range(2))
        for worker in (patient, stopped):
            worker.wait_for_log("Waiting up to 60 s for it to recover")
        stopped.signal(signal.SIGINT)
        stopped.wait()
        assert not loaded.done()
        redis.client.config_set("key-load-delay", 0)
        fleet.expect("finished", patient)
    assert site.counts() == each_once(5)


def test_a_signal_ends_the_wait_for_the_last_run(fleet):
    store = fleet.store("tree")
    ended_at = Actor(store).exchange(("stop", "finished")).now  # Its worker never leaves.
    wait_for(lambda: time.time() > ended_at + 0.1)
    worker = fleet.start("tree")
    worker.wait_for_log("Waiting for the last run")
    worker.signal(signal.SIGTERM)
    assert worker.wait(20) != 0


def test_a_bad_setting_is_one_line_and_touches_no_feed(fleet):
    feed = fleet.directory / "kept.jl"
    feed.write_text("kept")
    worker = fleet.start("tree", "-O", "kept.jl", DIST_WORKER_TIMEOUT="soon")
    refused(worker, "DIST_WORKER_TIMEOUT", "'soon'")
    assert "Traceback" not in worker.log
    assert feed.read_text() == "kept"


def test_an_unknown_format_is_refused_and_left_alone(fleet):
    fleet.redis.client.hset("dist:{tree:0}:meta", "format", "99")
    refused(fleet.start("tree"), "format '99'", "Upgrade")
    status = fleet.command("dist", "status", "tree")
    assert (status.returncode, "format '99'" in status.stderr) == (1, True)
    assert fleet.redis.client.dbsize() == 1


def test_a_policy_that_can_evict_the_queue_is_refused(fleet):
    fleet.redis.client.config_set("maxmemory", "1gb")
    fleet.redis.client.config_set("maxmemory-policy", "allkeys-lru")
    refused(fleet.start("tree"), "allkeys-lru", "noeviction")
    fleet.redis.client.config_set("maxmemory-policy", "volatile-lru")
    (worker,) = fleet.crawl(1, "unseeded")
    assert worker.log.count("keeps nothing on disk") == 1


def test_a_server_that_denies_info_and_config_is_usable(fleet):
    fleet.redis.client.execute_command("ACL SETUSER crawler on >pw ~* +@all -info -config -keys")
    url = f"redis://crawler:pw@127.0.0.1:{fleet.redis.port}"
    fleet.crawl(1, "tree", REDIS_URL=url)
    assert len(fleet.site.log) == 200


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("DIST_WORKER_TIMEOUT", 0, "DIST_WORKER_TIMEOUT must be a number, at least 1"),
        ("DIST_WORKER_TIMEOUT", "nan", "DIST_WORKER_TIMEOUT must be a number"),
        ("DIST_POLITENESS", "rude", "DIST_POLITENESS must be 'fleet' or 'worker'"),
        ("DIST_KEEP_ALIVE", "maybe", "DIST_KEEP_ALIVE must be True or False"),
        ("DIST_KEEPALIVE", True, "Did you mean DIST_KEEP_ALIVE"),
        ("DIST_PREFIX", "a{b", "DIST_PREFIX"),
        ("STATS_KEY", "%(other)s", "STATS_KEY"),
        ("DOWNLOAD_SLOTS", {"a": {"delay": "x"}}, "In DOWNLOAD_SLOTS, delay"),
        ("REDIS_PORT", "six", "REDIS_PORT must be a number"),
        ("REDIS_PARAMS", {"pasword": "hunter2"}, "pasword"),
        ("REDIS_URL", "", "REDIS_URL must look like"),
        ("REDIS_URL", "http://:hunter2@host", "REDIS_URL must look like"),
        ("REDIS_URL", "redis://:hunter2/x@host", "percent-encoded"),
        ("REDIS_URL", "redis://:1234#hunter2@host", "percent-encoded"),
        ("REDIS_URL", "redis://host/first", "REDIS_URL must look like"),
    ],
)
def test_a_bad_setting_is_named(name, value, message):
    settings = Settings({name: value})
    with pytest.raises(DistError, match=message) as error:
        limit_terms(settings, read_config(settings, "books"), None)
        store_client(settings)
    assert "hunter2" not in str(error.value)


def test_without_the_add_on_the_default_is_the_usual_address():
    assert address(store_client(Settings())) == "localhost:6379/0"  # Nothing connects yet.
