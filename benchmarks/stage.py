import tempfile
from contextlib import ExitStack, contextmanager

from tests.support.cluster import Cluster
from tests.support.fleet import Fleet
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay
from tests.support.site import Site


@contextmanager
def stage(route, *, round_trip=0, hosts=1, cluster=False, settings_module="tests.project.settings"):
    """A fleet with a fresh Redis, `round_trip` seconds away, and a fresh site."""
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        redis = stack.enter_context((Cluster if cluster else RedisServer)(directory))
        site = stack.enter_context(Site(route, hosts))
        fleet = stack.enter_context(Fleet(directory, redis, site, settings_module))
        if round_trip:
            fleet.settings["REDIS_URL"] = stack.enter_context(Relay(redis.port, round_trip)).url
        yield fleet


def run_named(scenarios, names):
    for name in names or scenarios:
        print(f"## {name}", flush=True)
        scenarios[name]()


def redis_cpu(redis):
    """The seconds that each of its processes has used."""
    infos = [node.client.info("cpu") for node in getattr(redis, "nodes", [redis])]
    return [info["used_cpu_sys"] + info["used_cpu_user"] for info in infos]


def duration(log):
    return max(hit.end for hit in log) - min(hit.start for hit in log)
