"""Serves a made-up bookshop on loopback, and crawls it with `scrapy dist run`."""

import argparse
import csv
import fcntl
import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

from demo_site import Bookshop

HERE = Path(__file__).resolve().parent
OUTPUT = HERE / "output"
REDIS_DATA = HERE / ".scrapy/dist"


def crawl(site, workers):
    command = ["scrapy", "dist", "run", "books", "-n", str(workers), "-a", f"site={site}"]
    command += ["-O", "output/books.csv"]
    print(f"$ {shlex.join(command)}", flush=True)
    env = os.environ | {
        "SCRAPY_SETTINGS_MODULE": "bookshop.settings",
        # Scrapy's cookie handling would download the public suffix list.
        "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": "",
        "TLDEXTRACT_CACHE": "",
        "no_proxy": "*",
    }
    with subprocess.Popen([sys.executable, "-m", *command], cwd=HERE, env=env) as pool:
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the pool by itself.
        signal.signal(signal.SIGTERM, lambda *_: pool.terminate())
    return pool.returncode


def wait_for_redis_to_stop():
    """The embedded server holds this lock, and stops by itself when nobody uses it."""
    with suppress(FileNotFoundError), (REDIS_DATA / "keeper.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


def show_result(shop):
    with (OUTPUT / "books.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    with closing(sqlite3.connect(OUTPUT / "books.sqlite")) as db:
        shares = db.execute("SELECT worker, count(*) FROM books GROUP BY worker").fetchall()
    repeats = shop.hits.total() - len(shop.hits)
    print(f"\nThe site served {len(shop.hits):,} pages, {repeats} of them more than once.")
    print(f"\n{OUTPUT / 'books.csv'} has {len(rows):,} of the shop's {shop.books:,} books:")
    for row in rows[:3]:
        print(f"  {row['number']:>5}  {row['title']:<22}{row['genre']:<9}{row['price']:>6}")
    print(f"\n{OUTPUT / 'books.sqlite'} was written by one process, for these workers:")
    for worker, books in shares:
        print(f"  {books:>5,} books from {worker}")
    return 0 if len(rows) == shop.books and not repeats else 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", "--workers", type=int, default=3)
    parser.add_argument("--books", type=int, default=2000)
    options = parser.parse_args()
    if options.books < 1:
        parser.error("--books must be at least 1")
    wait_for_redis_to_stop()
    # An interrupted demo cannot be resumed, as its site has gone.
    for directory in (OUTPUT, REDIS_DATA):
        shutil.rmtree(directory, ignore_errors=True)
    with Bookshop(books=options.books) as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        print(f"A bookshop with {shop.books:,} books is at {shop.url}/shelf/0\n")
        status = crawl(shop.url, options.workers)
        shop.shutdown()
    wait_for_redis_to_stop()
    return status or show_result(shop)


if __name__ == "__main__":
    sys.exit(main())
