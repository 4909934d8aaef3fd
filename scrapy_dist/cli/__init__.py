"""`scrapy dist <verb>`."""
