from pathlib import Path

from redis import Redis

from tests.support.fleet import ROOT


class Shop:
    """The project of tests/shop in a fleet's directory."""

    def __init__(self, fleet):
        self.fleet = fleet
        self.client = Redis(port=fleet.redis.port, db=2)
        fleet.settings = {}
        fleet.env |= {
            "SCRAPY_SETTINGS_MODULE": "shop.settings",
            "SHOP_REDIS_PORT": str(fleet.redis.port),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self.use("scrapy_redis")

    def use(self, package, but=()):
        """Replaces the package's name in every file, but those named."""
        target = Path(self.fleet.directory, "shop")
        target.mkdir(exist_ok=True)
        for path in (ROOT / "tests/shop").glob("*.py"):
            name = "scrapy_redis" if path.name in but else package
            (target / path.name).write_text(path.read_text().replace("scrapy_redis", name))

    def crawl(self, spider, count=1, **options):
        return self.fleet.crawl(count, spider, "-L", "INFO", **options)
