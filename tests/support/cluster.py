"""A Redis Cluster of our own on loopback."""

from pathlib import Path

from redis import RedisCluster, RedisError
from redis.crc import key_slot

from tests.support.redis_server import RedisServer, free_port
from tests.support.waiting import wait_for

SLOTS = 16384


class Cluster:
    def __init__(self, directory, primaries=3, replicas=False, options=()):
        self.nodes = []
        try:
            for number in range(primaries * (1 + replicas)):
                self._add_node(Path(directory, f"node{number}"), options)
            self._form(self.nodes[:primaries], self.nodes[primaries:])
        except BaseException:
            self._end_nodes()
            raise
        self.port = self.nodes[0].port
        addresses = ",".join(f"127.0.0.1:{node.port}" for node in self.nodes)
        self.url = f"redis+cluster://{addresses}"
        self.client = RedisCluster("127.0.0.1", self.port)

    def _add_node(self, directory, options):
        bus = free_port()
        node = RedisServer(
            directory,
            *("--cluster-enabled", "yes", "--cluster-port", str(bus)),
            *("--cluster-node-timeout", "2000", "--repl-diskless-sync-delay", "0", *options),
        )
        self.nodes.append(node)
        node.bus, node.id = bus, _cluster(node, "MYID").decode()

    def _form(self, primaries, replicas):
        for number, node in enumerate(primaries):
            first, stop = (SLOTS * n // len(primaries) for n in (number, number + 1))
            _cluster(node, "SET-CONFIG-EPOCH", number + 1)
            _cluster(node, "ADDSLOTSRANGE", first, stop - 1)
        for number, node in enumerate(self.nodes):
            for other in self.nodes[:number]:
                _cluster(node, "MEET", "127.0.0.1", other.port, other.bus)
        for replica, primary in zip(replicas, primaries, strict=False):
            wait_for(lambda r=replica, p=primary: _tries(r, "REPLICATE", p.id), what="a replica")
        self._primary_count = len(primaries)
        self.wait_until_whole()

    def wait_until_whole(self):
        wait_for(lambda: all(map(self._is_ready, self.nodes)), what="the cluster to be whole")

    def _is_ready(self, node):
        table = _cluster(node, "NODES").decode()
        return (
            b"cluster_state:ok" in _cluster(node, "INFO")
            and all(each.id in table for each in self.nodes)
            and table.count("slave") == len(self.nodes) - self._primary_count
            and "fail" not in table
            and node.client.info("replication").get("master_link_status", "up") == "up"
        )

    @property
    def primaries(self):
        alive = [node for node in self.nodes if node.process.poll() is None]
        return [node for node in alive if node.client.role()[0] == b"master"]

    def owner(self, key):
        slot = key_slot(key.encode())
        for first, last, (_, port, *_), *_ in _cluster(self.primaries[0], "SLOTS"):
            if first <= slot <= last:
                return next(node for node in self.nodes if node.port == port)
        return None

    def move(self, key, target):
        """Moves the key's slot as `redis-cli --cluster reshard` does, but a key at a time."""
        slot, source = key_slot(key.encode()), self.owner(key)
        _cluster(target, "SETSLOT", slot, "IMPORTING", source.id)
        _cluster(source, "SETSLOT", slot, "MIGRATING", target.id)
        while keys := _cluster(source, "GETKEYSINSLOT", slot, 1):
            source.client.execute_command("MIGRATE", "127.0.0.1", target.port, keys[0], 0, 5000)
        for node in (target, source, *self.primaries):
            _cluster(node, "SETSLOT", slot, "NODE", target.id)
        # Redis itself can lose a slot if two nodes raise their epochs at once.
        wait_for(self._agrees_on_epochs, what="the nodes to agree")

    def _agrees_on_epochs(self):
        def epochs(node):
            rows = (line.split() for line in _cluster(node, "NODES").splitlines())
            return frozenset((row[0], row[6]) for row in rows)

        return len(set(map(epochs, self.nodes))) == 1

    def _end_nodes(self):
        for node in self.nodes:
            node.__exit__()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self._end_nodes()


def _cluster(node, *arguments):
    """The reply as it is: given in two words, redis-py does not parse it."""
    return node.client.execute_command("CLUSTER", *arguments)


def _tries(node, *arguments):
    try:
        return _cluster(node, *arguments)
    except RedisError:
        return False
