"""Who listens to a signal."""

from typing import Any

from pydispatch import dispatcher
from scrapy.crawler import Crawler


def receivers(crawler: Crawler, signal: object) -> list[Any]:
    connected = dispatcher.getAllReceivers(crawler.signals.sender, signal)
    return list(dispatcher.liveReceivers(connected))


def skip_unheard_signals(crawler: Crawler) -> None:
    """Scrapy sends half a dozen a page that usually have no receiver, each at a real cost."""
    manager: Any = crawler.signals
    send, connections = manager.send_catch_log, dispatcher.connections
    senders, every_signal = (id(manager.sender), id(dispatcher.Any)), dispatcher.Any

    def send_catch_log(signal: object, **arguments: Any) -> Any:
        for sender in senders:
            connected = connections.get(sender, ())
            if signal in connected or every_signal in connected:
                return send(signal, **arguments)
        return send(signal, **arguments) if "sender" in arguments else []

    manager.send_catch_log = send_catch_log
