"""Waiting in a coroutine, under any reactor or none."""

from collections.abc import Callable

from scrapy.utils.asyncio import call_later
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import Deferred


async def sleep(seconds: float) -> None:
    timer: Deferred[None] = Deferred(lambda _: call.cancel())
    call = call_later(seconds, timer.callback, None)
    await maybe_deferred_to_future(timer)


async def until(condition: Callable[[], object]) -> None:
    while not condition():
        await sleep(0.002)
