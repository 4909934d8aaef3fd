"""Real parts for tests and benchmarks: Redis, a web site, a relay, worker processes."""
