"""The threads that wake an idle worker."""

import threading

import fakeredis
import pytest
import pytest_twisted
from redis.exceptions import ConnectionError
from scrapy.settings import Settings

from scrapy_dist.config import read_config
from scrapy_dist.store.crawl import Store
from scrapy_dist.worker.listeners import Listener, wait_for_seeds
from scrapy_dist.worker.waiting import from_thread, until


@pytest.mark.parametrize("seed_type", ["list", "set"])
def test_waiting_for_seeds_leaves_them_as_they_are(seed_type):
    client = fakeredis.FakeRedis()
    store = Store(client, read_config(Settings(), "books").keys)
    client.rpush("books:start_urls", "first", "second")
    assert wait_for_seeds(store, seed_type, can_block=True)
    assert client.lrange("books:start_urls", 0, -1) == [b"first", b"second"]


@pytest_twisted.ensureDeferred
async def test_a_listener_outlasts_errors_and_notifies_in_the_event_loop():
    answers, threads = [ConnectionError(), None, "news"], []

    def wait():
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    listener = Listener(wait, from_thread(lambda: threads.append(threading.current_thread())))
    listener.arm()
    await until(lambda: threads)
    listener.stop()
    assert (answers, threads) == ([], [threading.current_thread()])
