"""A project written for scrapy-redis. Tests run a copy of it as it is, and renamed."""
