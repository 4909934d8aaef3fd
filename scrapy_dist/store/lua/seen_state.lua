#!lua flags=no-writes
-- Reads the state of the seen-set. No input. Result: kind, ttl, count and miss_rate.
--include crawl
--include packed_set

return pack({kind = 'exact', ttl = 0, count = packed_size(K.seen)[1], miss_rate = 0})
