"""Timers and waiting, under any reactor or none."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from importlib import import_module

from scrapy.utils.asyncio import CallLaterResult, call_later, is_asyncio_available
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import Deferred


def later(delay: float, function: Callable[[], object]) -> CallLaterResult:
    """A timer outside the context of whichever request happens to set it."""
    return Context().run(call_later, delay, function)


def from_thread(function: Callable[[], None]) -> Callable[[], None]:
    """What another thread can call to have `function` run in this event loop."""
    if is_asyncio_available():
        schedule = asyncio.get_event_loop().call_soon_threadsafe
    else:
        schedule = import_module("twisted.internet.reactor").callFromThread

    def call() -> None:
        with suppress(RuntimeError):  # The event loop has closed.
            schedule(function)

    return call


async def sleep(seconds: float) -> None:
    timer: Deferred[None] = Deferred(lambda _: call.cancel())
    call = call_later(seconds, timer.callback, None)
    await maybe_deferred_to_future(timer)


async def until(condition: Callable[[], object]) -> None:
    while not condition():
        await sleep(0.002)
