import sqlite3
from pathlib import Path


class SqlitePipeline:
    """Under `scrapy dist run` this runs in one process, so it needs no locks."""

    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler.settings["SQLITE_PATH"])

    def open_spider(self):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Each row is committed at once: an item that has left the pipelines is not sent again.
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS books (number PRIMARY KEY, title, genre, cents, worker)"
        )

    def process_item(self, book):
        row = (book.number, book.title, book.genre, int(book.price * 100), book.worker)
        self.db.execute("INSERT OR REPLACE INTO books VALUES (?, ?, ?, ?, ?)", row)
        return book

    def close_spider(self):
        self.db.close()
