"""Bulk fetch: a list of requests in, one result for each out, in order."""
