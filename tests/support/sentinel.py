"""A primary, its replica and their sentinels, on loopback."""

import subprocess
from contextlib import ExitStack

from scrapy_dist.embedded.server import find_server
from tests.support.redis_server import RedisServer
from tests.support.waiting import wait_for

SERVICE = "crawls"
PASSWORD, SENTINEL_PASSWORD = "hunter2-data", "hunter2-watch"


class SentinelServer(RedisServer):
    """Watches the primary at the port `watched`. `lines` go in its configuration file."""

    def __init__(self, directory, watched, *options, lines=(), quorum=1, password=None):
        monitor = f"sentinel monitor {SERVICE} 127.0.0.1 {watched} {quorum}"
        self._configuration = "\n".join([monitor, *lines, ""])
        super().__init__(directory, *options, password=password)

    def start(self):
        (self.directory / "sentinel.conf").write_text(self._configuration)
        command = [find_server(), "sentinel.conf", "--sentinel", "--logfile", "redis.log"]
        self.process = subprocess.Popen(
            [*command, "--bind", "127.0.0.1", "--port", str(self.port), *self.options],
            cwd=self.directory,
        )
        wait_for(self._answers, what="the sentinel to start")

    def ask(self, *words):
        return self.client.execute_command("SENTINEL", *words)


class Watched(ExitStack):
    """Stands in for a RedisServer. Nothing fails over by itself before `be_quick`."""

    def __init__(self, directory, sentinels=1):
        super().__init__()
        self._directory, self._count = directory, sentinels

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self):
        options = ("--masterauth", PASSWORD, "--repl-diskless-sync-delay", "0")

        def server(name, *extra):
            made = RedisServer(self._directory / name, *options, *extra, password=PASSWORD)
            return self.enter_context(made)

        self.first = server("first")
        self.second = server("second", "--replicaof", "127.0.0.1", str(self.first.port))
        wait_for(lambda: self.second.client.info()["master_link_status"] == "up")
        lines = [
            f"sentinel auth-pass {SERVICE} {PASSWORD}",
            f"sentinel failover-timeout {SERVICE} 3000",
        ]
        terms = {"lines": lines, "quorum": self._count // 2 + 1, "password": SENTINEL_PASSWORD}
        self.sentinels = [
            self.enter_context(SentinelServer(self._directory / f"s{n}", self.first.port, **terms))
            for n in range(self._count)
        ]
        for sentinel in self.sentinels:
            sentinel.ask("DEBUG", "INFO-PERIOD", 200, "PING-PERIOD", 200, "PUBLISH-PERIOD", 200)
        wait_for(lambda: all(map(self._knows_all, self.sentinels)), what="the sentinels to meet")
        self.hosts = ",".join(f"127.0.0.1:{each.port}" for each in self.sentinels)
        self.url = self.url_by(self.hosts)

    def _knows_all(self, sentinel):
        replicas = sentinel.client.sentinel_slaves(SERVICE)
        others = sentinel.client.sentinel_master(SERVICE)["num-other-sentinels"]
        ready = [each for each in replicas if each["master-link-status"] == "ok"]
        return others == self._count - 1 and ready and not ready[0]["is_disconnected"]

    def url_by(self, hosts, service=SERVICE, query=f"sentinel_password={SENTINEL_PASSWORD}"):
        return f"redis+sentinel://:{PASSWORD}@{hosts}/{service}?{query}"

    def be_quick(self):
        for sentinel in self.sentinels:
            sentinel.ask("SET", SERVICE, "down-after-milliseconds", 1000)

    @property
    def client(self):
        _, port = self.sentinels[-1].client.sentinel_get_master_addr_by_name(SERVICE)
        return (self.first if port == self.first.port else self.second).client
