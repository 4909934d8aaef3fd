#!lua flags=no-writes
-- Reads hosts of a partition. Input: names. Result: a table for each. Its `known` is false if the
-- crawl has no record of the host; the limits are then those that it would get.
--include crawl
--include queue
--include hosts

local found = {}
for at, name in ipairs(crawl and input.names or {}) do
  local host = load_host(name)
  local concurrency, delay = host_limits(name, host)
  found[at] = {
    name = name, queued = host.count, active = permits_out(host), concurrency = concurrency,
    delay = host.limit and host.limit.delay or delay, wait = max(0, host.next_at - now),
    resting = (host.rest or 0) > now, paused = host.paused or false, limited = host.limit ~= nil,
    known = call('HEXISTS', K.hosts, name) == 1,
  }
end
return pack(found)
