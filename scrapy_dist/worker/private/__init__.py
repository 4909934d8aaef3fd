"""Every use of Scrapy's private API."""
