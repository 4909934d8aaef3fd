from scrapy.settings import BaseSettings


class Addon:
    """Sets the scheduler, dupefilter and stats collector, unless the project sets its own."""

    def update_settings(self, settings: BaseSettings) -> None:
        settings.setdict(
            {
                "SCHEDULER": "scrapy_dist.scheduler.Scheduler",
                "DUPEFILTER_CLASS": "scrapy_dist.dupefilter.RFPDupeFilter",
                "STATS_CLASS": "scrapy_dist.stats.RedisStatsCollector",
                "DIST_EMBEDDED": True,
            },
            priority="addon",
        )
