import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.cluster import Cluster
from tests.support.fleet import Fleet
from tests.support.redis_server import RedisServer
from tests.support.site import Site, tree
from tests.support.verbs import Verbs

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def redis(tmp_path):
    """With TEST_REDIS=cluster, a cluster. With "partitions", one server and a spread crawl."""
    kind = Cluster if os.environ.get("TEST_REDIS") == "cluster" else RedisServer
    with kind(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def site():
    with Site(tree(200), hosts=4) as site:
        yield site


@pytest.fixture
def fleet(tmp_path, redis, site):
    with Fleet(tmp_path, redis, site) as fleet:
        yield fleet
        for process in fleet.processes:  # Shown if the test fails.
            print(f"--- {process.name}\n{process.log[-6000:]}")


@pytest.fixture
def dist(tmp_path, redis, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Verbs(redis, capfd, monkeypatch)
