"""Pages a second of one worker, beside plain Scrapy and scrapy-redis.

Whole crawls, interleaved, medians. The web server counts the pages, from the first to the last.
"""

import argparse

from benchmarks.results import add_common_options, interleaved, median, save
from benchmarks.stage import duration, redis_cpu, stage
from benchmarks.works import (
    FURTHER,
    MAIN,
    OURS,
    OURS_ON_CLUSTER,
    PLAIN,
    THEIRS,
    WORKS,
    Contender,
)

HEADINGS = (
    *("work", "contender", "pages", "runs", "pages/s", "range"),
    *("to Scrapy", "to scrapy-redis", "to own loopback", "Redis CPU a page", "to scrapy-redis"),
)


def crawl(work, contender, pages):
    with stage(
        work.route(pages),
        round_trip=contender.ms / 1000,
        hosts=work.hosts,
        cluster=contender.cluster,
        settings_module="benchmarks.settings",
    ) as fleet:
        redis, site = fleet.redis, fleet.site
        args, extra = {"starts": pages if work.seeded else work.starts}, ["-L", "INFO"]
        settings = dict(work.settings)
        if work.seeded and contender.system == OURS.system:
            args["starts"] = 0
            redis.client.rpush("links:start_urls", *(f"{site.url}/{n}" for n in range(pages)))
        if work.stored_items:
            args["large_items"] = work.stored_items
            if contender == PLAIN:
                extra += ["-o", "items-plain.jl"]
            else:
                package = contender.system.replace("-", "_")
                settings["ITEM_PIPELINES"] = {f"{package}.pipelines.RedisPipeline": 1}
        before = sum(redis_cpu(redis))
        env = {"SYSTEM": contender.system}
        worker = fleet.start(work.spider, *extra, args=args, env=env, **settings)
        fleet.expect("finished", worker, timeout=3600)
        cpu, fetched = sum(redis_cpu(redis)) - before, len(site.log)
        stored = len(fleet.items()) + redis.client.llen("links:items")
        assert stored == fetched * work.stored_items, f"{contender} stored {stored} items"
        return {"pages": fetched, "rate": fetched / duration(site.log), "redis_cpu": cpu / fetched}


def race(work, options):
    """The runs of each contender."""
    contenders = work.contenders
    if options.systems or options.ms:
        systems = options.systems or dict.fromkeys(each.system for each in contenders)
        contenders = [
            Contender(system, ms)
            for system in systems
            for ms in ([0] if system == PLAIN.system else options.ms or [0])
        ]
    contenders = [*contenders, *([OURS_ON_CLUSTER] if options.cluster else [])]
    runs = {contender: [] for contender in contenders}
    pages = max(1, round(work.pages * options.scale))
    for number, contender in interleaved(contenders, options.rounds or work.rounds):
        if not number or options.rounds or contender not in work.once:
            runs[contender].append(crawl(work, contender, pages))
    return runs


def rows(name, runs):
    def ratio(contender, other, figure="rate"):
        if other == contender or other not in runs:
            return ""
        return f"{median(runs[contender], figure) / median(runs[other], figure):.2f}"

    for contender, own in runs.items():
        rates, rival = [run["rate"] for run in own], THEIRS._replace(ms=contender.ms)
        counts = "/".join(map(str, sorted({run["pages"] for run in own})))
        cells = [name, contender, counts, len(own), f"{median(own, 'rate'):.1f}"]
        cells.append(f"{min(rates):.1f}-{max(rates):.1f}")
        if contender != PLAIN:
            loopback = Contender(contender.system)
            cells += [ratio(contender, other) for other in (PLAIN, rival, loopback)]
            cells.append(f"{median(own, 'redis_cpu') * 1e6:.0f} µs")
            cells.append(ratio(contender, rival, "redis_cpu"))
        yield cells + [""] * (len(HEADINGS) - len(cells))


def print_row(cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    names = f"by default {', '.join(MAIN)}; also {', '.join(FURTHER)}"
    parser.add_argument("works", nargs="*", metavar="WORK", help=names)
    parser.add_argument("--ms", type=float, nargs="+", help="round trips, in place of the work's")
    parser.add_argument(
        "--systems", nargs="+", choices=[each.system for each in (PLAIN, THEIRS, OURS)]
    )
    parser.add_argument("--rounds", type=int, help="runs of every contender, the slowest too")
    add_common_options(parser)
    options = parser.parse_args()
    for name in options.works:
        if name not in WORKS:
            parser.error(f"{name} is not one of {', '.join(WORKS)}")
    return options


def main():
    options, unequal = parse_options(), []
    print_row(HEADINGS)
    print_row(["---"] * len(HEADINGS))
    for name in options.works or MAIN:
        runs = race(WORKS[name], options)
        for cells in rows(name, runs):
            print_row(cells)
        contenders = [{**contender._asdict(), "runs": own} for contender, own in runs.items()]
        save(options.json, name, {"title": WORKS[name].title, "contenders": contenders})
        if len({run["pages"] for own in runs.values() for run in own}) > 1:
            unequal.append(name)
    if unequal:
        raise SystemExit(f"Runs of {', '.join(unequal)} fetched unequal numbers of pages.")


if __name__ == "__main__":
    main()
