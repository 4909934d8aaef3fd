#!lua flags=no-writes
-- Reads the state of the seen-set. No input. Result: kind, ttl, count and miss_rate.
--include crawl
--include seen

local count, miss_rate = measure_seen()
-- A request is also looked up under the two keys that scrapy-redis would have given it.
if call('HEXISTS', K.seen, 'inherited') == 1 then miss_rate = 3 * miss_rate end
return pack({kind = seen_state.kind, ttl = seen_state.ttl, count = count, miss_rate = miss_rate})
