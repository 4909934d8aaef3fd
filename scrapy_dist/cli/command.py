"""The entry point. Scrapy imports this for every command, so verbs are loaded only when run."""

import argparse
import os
import signal
import sys
from importlib import import_module

from scrapy.commands import ScrapyCommand, ScrapyHelpFormatter
from scrapy.exceptions import UsageError

from scrapy_dist.errors import DistError

# A verb is the module of that name here, with `add_arguments(parser)` and `run(settings, options)`.
VERBS = {
    "run": "crawl with several processes",
    "fetch": "download a list of URLs",
    "seed": "add seeds",
    "migrate": "carry over a stopped scrapy-redis crawl",
    "list": "list the crawls on this Redis",
    "status": "show how a crawl stands",
    "hosts": "list a crawl's hosts",
    "peek": "show the next requests in the queue",
    "failed": "list the requests that failed",
    "retry": "queue failed requests again",
    "forget": "let URLs be fetched again",
    "pause": "hold a crawl, or one host",
    "resume": "let a paused crawl or host go on",
    "limit": "change a host's delay and concurrency",
    "stop": "make all workers leave; the crawl can be resumed",
    "wait": "wait for the end; the exit code tells how it ended",
    "export": "write the stored items to a file",
    "dump": "save a stopped crawl to a file",
    "restore": "load a crawl from such a file",
    "reset": "delete a crawl",
    "doctor": "check that this Redis is fit for crawling",
    "web": "serve a dashboard and metrics",
}


class _Formatter(ScrapyHelpFormatter, argparse.RawDescriptionHelpFormatter):
    """Keeps each example on its line."""


class Command(ScrapyCommand):
    requires_project = False
    requires_crawler_process = False

    def syntax(self) -> str:
        return "<verb> [options]"

    def short_desc(self) -> str:
        return "Operate a crawl that is shared through Redis"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.formatter_class = _Formatter
        verbs = "".join(f"  {verb:9}{purpose}\n" for verb, purpose in VERBS.items())
        parser.description = f"{verbs}\nFor a verb's options and examples: scrapy dist VERB -h"
        # Subparsers would not see Scrapy's own options, such as -s, after the verb.
        verb = next((word for word in sys.argv[1:] if word in VERBS), None)
        parser.add_argument("verb", choices=VERBS, help=argparse.SUPPRESS)
        if verb:
            module = import_module(f"scrapy_dist.cli.{verb}")
            parser.usage, parser.description = f"scrapy dist {module.USAGE}", module.__doc__
            module.add_arguments(parser)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        # argparse leaves over the URLs that come after an option.
        if hasattr(opts, "urls") and not any(word.startswith("-") for word in args):
            opts.urls += args
        elif args:
            raise UsageError(f"unrecognized arguments: {' '.join(args)}")
        try:
            self.exitcode = import_module(f"scrapy_dist.cli.{opts.verb}").run(self.settings, opts)
        except DistError as error:
            print(f"error: {error}", file=sys.stderr)
            self.exitcode = 1
        except KeyboardInterrupt:
            self.exitcode = 128 + signal.SIGINT
        except BrokenPipeError:  # As under `| head`. Python would complain again when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.exitcode = 128 + signal.SIGPIPE
