"""Hold a crawl, or one host. Downloads under way finish, and workers stay.

Examples:
  scrapy dist pause books
  scrapy dist pause books --host example.com
"""

from argparse import ArgumentParser, Namespace

from scrapy.settings import Settings

from scrapy_dist.cli.output import printable
from scrapy_dist.cli.target import command_for, open_store
from scrapy_dist.operations.hosts import Host
from scrapy_dist.operations.steering import pause, pause_host

USAGE = "pause SPIDER [--host HOST]"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spider")
    parser.add_argument("--host", action="append", help="only this host (may be repeated)")


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider) as store:
        for name in options.host or ():
            host = pause_host(store, name)
            print(f"Paused {printable(host.name)}. {queue_of(host)}")
        if not options.host:
            outcome = "Paused" if pause(store) else "It was paused already"
            print(f"{outcome}. `{command_for(store, 'resume')}` lets it go on.")
    return 0


def queue_of(host: Host) -> str:
    if host.queued or host.active:
        return f"Requests queued for it: {host.queued}."
    return "The crawl has no requests for this host now; `scrapy dist hosts` has the names."
