import socket
import subprocess
from pathlib import Path

from redis import Redis, RedisError

from scrapy_dist.embedded.server import find_server
from tests.support.waiting import wait_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RedisServer:
    """A server of our own on a free loopback port."""

    def __init__(self, directory, *options, password=None):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.options = [*options, *(["--requirepass", password] if password else [])]
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = Redis.from_url(self.url, password=password)
        self.start()

    def start(self):
        command = [find_server(), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(
            [*command, "--logfile", "redis.log", *self.options], cwd=self.directory
        )
        wait_for(self._answers, what="Redis to start")

    def _answers(self):
        assert self.process.poll() is None, (self.directory / "redis.log").read_text()
        try:
            return self.client.ping()
        except RedisError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.kill()
