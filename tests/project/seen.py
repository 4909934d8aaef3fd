"""A filter that takes its idea of a duplicate from the spider."""

from scrapy_dist.dupefilter import RFPDupeFilter


class SiteFilter(RFPDupeFilter):
    def request_fingerprint(self, request):
        return self.crawler.spider.realm + request.url.partition("?")[0]
