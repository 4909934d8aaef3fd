"""A made-up bookshop on loopback. Run this file to serve it at the spider's default address."""

import random
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock

SHELF = 25
LATENCY = 0.02
GENRES = ("Crime", "History", "Poetry", "Science", "Travel")
ADJECTIVES = ("Silent", "Last", "Hidden", "Northern", "Broken", "Patient", "Golden")
NOUNS = ("Harbour", "Orchard", "Signal", "Winter", "Archive", "Bridge", "Comet")


class Bookshop(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port=0, books=2000):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.books = books
        self.hits = Counter()
        self.lock = Lock()

    def page(self, path):
        match path.split("/"):
            case ["", "shelf", number] if number.isdecimal() and int(number) * SHELF < self.books:
                return self.shelf(int(number))
            case ["", "book", number] if number.isdecimal() and int(number) < self.books:
                return self.book(int(number))
        return None

    def shelf(self, number):
        books = range(number * SHELF, min((number + 1) * SHELF, self.books))
        shelves = [n for n in range(number + 1, number + 6) if n * SHELF < self.books]
        return links("book", books) + links("shelf", shelves)

    def book(self, number):
        dice = random.Random(number)
        return (
            f'<article id="{number}"><h1>The {dice.choice(ADJECTIVES)} {dice.choice(NOUNS)}</h1>'
            f'<p class="genre">{dice.choice(GENRES)}</p>'
            f'<p class="price">{dice.randrange(500, 4000) / 100:.2f}</p></article>'
            + links("book", dice.choices(range(self.books), k=3))
        )


def links(kind, numbers):
    return "".join(f'<a class="{kind}" href="/{kind}/{n}">{kind} {n}</a> ' for n in numbers)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A worker was stopped.
            super().handle()

    def do_GET(self):
        page = self.server.page(self.path)
        if page:
            with self.server.lock:
                self.server.hits[self.path] += 1
        time.sleep(LATENCY)
        body = f"<!doctype html><title>Bookshop</title>{page or 'Not found'}".encode()
        self.send_response(200 if page else 404)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with Bookshop(8765) as shop, suppress(KeyboardInterrupt):
        print(f"Serving {shop.url}/shelf/0")
        shop.serve_forever()
