"""The crawl in Redis: key map, Lua scripts and a typed synchronous API."""
