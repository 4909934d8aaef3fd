"""Carries a stopped scrapy-redis crawl over. No other part of the project reads a pickle."""
