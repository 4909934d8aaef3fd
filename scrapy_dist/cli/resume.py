"""Let a paused crawl or host go on.

Examples:
  scrapy dist resume books
  scrapy dist resume books --host example.com
"""

from argparse import Namespace

from scrapy.settings import Settings

from scrapy_dist.cli import pause
from scrapy_dist.cli.output import printable
from scrapy_dist.cli.target import command_for, open_store
from scrapy_dist.operations.status import read_report
from scrapy_dist.operations.steering import resume, resume_host

USAGE = "resume SPIDER [--host HOST]"

add_arguments = pause.add_arguments


def run(settings: Settings, options: Namespace) -> int:
    with open_store(settings, options.spider) as store:
        for name in options.host or ():
            host = resume_host(store, name)
            print(f"{printable(host.name)} is not paused now. {pause.queue_of(host)}")
        if not options.host:
            print("Resumed." if resume(store) else "The crawl was not paused.")
        report = read_report(store)
    if report.paused:
        print(f"The whole crawl is still paused: `{command_for(store, 'resume')}`.")
    if report.paused_hosts:
        print(
            f"Still paused, until resumed with --host: {printable(', '.join(report.paused_hosts))}"
        )
    if not report.workers:
        print(f"No worker is running. `{command_for(store)}` starts one.")
    return 0
