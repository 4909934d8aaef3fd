"""The crawls that `benchmarks.speed` times, and who runs each."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.support.site import files, links

CHAINS = 64
MENU = 50
PYTHON_DOCS = "/usr/share/doc/python3.11/html"


class Contender(NamedTuple):
    system: str
    ms: float = 0  # Added to each round trip to Redis.
    cluster: bool = False

    def __str__(self):
        where = ", Cluster" if self.cluster else f", Redis {self.ms:g} ms away" if self.ms else ""
        return self.system + where


PLAIN = Contender("scrapy")
THEIRS, THEIRS_AWAY = Contender("scrapy-redis"), Contender("scrapy-redis", 1)
OURS, OURS_AWAY, OURS_FAR = (Contender("scrapy-dist", ms) for ms in (0, 1, 20))
OURS_ON_CLUSTER = Contender("scrapy-dist", cluster=True)
EVERYONE = (PLAIN, THEIRS, OURS, THEIRS_AWAY, OURS_AWAY)


@dataclass
class Work:
    title: str
    route: Callable  # From the number of pages to the site's route.
    pages: int
    contenders: tuple = (PLAIN, OURS)
    rounds: int = 3
    once: tuple = ()  # These spend minutes waiting for Redis, at a rate that hardly varies.
    spider: str = "links"
    starts: int = CHAINS
    settings: dict = field(default_factory=dict)
    hosts: int = 1
    seeded: bool = False  # Every page is pushed as a seed, or is in plain Scrapy's `start_urls`.
    stored_items: int = 0  # A page. Plain Scrapy writes them to a JSON Lines feed instead.


def graph(children, *, repeated=0, hosts=1, cookies=lambda number: ()):
    """Page n links to `children(n)`, and to `repeated` pages that every page links to."""
    menu = [f"/menu/{number}" for number in range(repeated)]

    def sized(pages):
        def route(hit):
            if hit.path.startswith("/menu/"):
                return links()
            number = int(hit.path[1:])
            following = [link(hit, each) for each in children(number) if each < pages]
            headers = [("Set-Cookie", each) for each in cookies(number)]
            return links(*following, *menu, headers=headers)

        return route

    def link(hit, number):
        if hosts == 1:
            return f"/{number}"
        port = hit.header("host").partition(":")[2]
        return f"http://127.0.0.{number % hosts + 1}:{port}/{number}"

    return sized


def next_in_chain(number):
    return [number + CHAINS]


def ten_children(number):
    return range(number * 10 + 1, number * 10 + 11)


def one_cookie(number):
    return [f"visit={number}"]


def ten_of_many_cookies(number):
    return [f"c{(number // 16 * 10 + n) % 50}={number:0100}" for n in range(10)]


def python_docs(pages):
    """The whole site; or, for a trial, the first `pages` that are asked for."""
    serve, served = files(PYTHON_DOCS), set()

    def route(hit):
        served.add(hit.path)
        return serve(hit) if len(served) <= pages else links()

    return route


MAIN = {
    # Two of these are nearly level, so it takes many runs to tell them apart.
    "one-link": Work(
        "1 new link a page", graph(next_in_chain), 4000, EVERYONE, rounds=11, once=(THEIRS_AWAY,)
    ),
    "repeated-links": Work(
        f"1 new link and {MENU} repeated links a page",
        graph(next_in_chain, repeated=MENU),
        1500,
        EVERYONE,
        once=(THEIRS_AWAY,),
    ),
    "docs": Work(
        "A CrawlSpider on Python's documentation",
        python_docs,
        1000,
        (PLAIN, THEIRS_AWAY, OURS_AWAY),
        once=(THEIRS_AWAY,),
        spider="docs",
    ),
    "wide": Work("A wide crawl", graph(ten_children), 10_000, (OURS, OURS_FAR), starts=1),
    "wide-repeated": Work(
        f"A wide crawl with {MENU} repeated links a page",
        graph(ten_children, repeated=MENU),
        5000,
        (OURS, OURS_FAR),
        starts=1,
    ),
    "seeds": Work("Seeds without links", graph(lambda number: ()), 100_000, rounds=2, seeded=True),
}

FURTHER = {
    "eight-per-domain": Work(
        "1 new link a page, at the default 8 per domain",
        graph(next_in_chain),
        4000,
        (PLAIN, OURS, OURS_AWAY),
        rounds=7,
        settings={"CONCURRENT_REQUESTS": 16, "CONCURRENT_REQUESTS_PER_DOMAIN": 8},
    ),
    "many-hosts": Work(
        "A wide crawl of 100 hosts",
        graph(ten_children, hosts=100),
        4000,
        (PLAIN, OURS, OURS_FAR),
        rounds=7,
        starts=1,
        hosts=100,
    ),
    "pipeline-small": Work(
        "RedisPipeline, 1 item of 1 kB a page", graph(next_in_chain), 4000, stored_items=1
    ),
    "pipeline-large": Work(
        "RedisPipeline, 100 items of 1 kB a page", graph(next_in_chain), 500, stored_items=100
    ),
    "cookies-small": Work(
        "1 cookie, changed by every page", graph(next_in_chain, cookies=one_cookie), 4000
    ),
    "cookies-large": Work(
        "50 cookies on each of 16 hosts, 10 changed by every page",
        graph(next_in_chain, hosts=16, cookies=ten_of_many_cookies),
        2000,
        hosts=16,
    ),
}

WORKS = MAIN | FURTHER
