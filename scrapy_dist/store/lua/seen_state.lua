#!lua flags=no-writes
-- Reads the state of the seen-set. No input. Result: kind, ttl, count and miss_rate.
--include crawl
--include seen

local count, miss_rate = measure_seen()
return pack({kind = seen_state.kind, ttl = seen_state.ttl, count = count, miss_rate = miss_rate})
