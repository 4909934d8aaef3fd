import socket
from contextlib import contextmanager

import pytest
from scrapy.settings import Settings

from scrapy_dist.connection import explained, store_client
from scrapy_dist.errors import DistError
from scrapy_dist.store.server import inspect_server


def refusal(url, **settings):
    """What a worker would be told. Every password in the tests holds "hunter2"."""
    with pytest.raises(DistError) as error:
        client = store_client(Settings({"REDIS_URL": url, **settings}))
        with client, explained(client):
            inspect_server(client).check()
    assert "hunter2" not in str(error.value)
    return str(error.value)


@contextmanager
def closed_port():
    """A port of our own that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield closed.getsockname()[1]
