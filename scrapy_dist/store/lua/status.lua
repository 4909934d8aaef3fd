#!lua flags=no-writes
-- Reads the state of a crawl. No input. Result: a table, empty if there is no crawl.
--include crawl
--include packed_set

local seeds = 0
for at = FIRST_SEED_KEY, #KEYS do
  local count = ({list = 'LLEN', set = 'SCARD', zset = 'ZCARD'})[call('TYPE', KEYS[at]).ok]
  seeds = seeds + (count and call(count, KEYS[at]) or 0)
end
if not crawl then return pack({seeds = seeds}) end

local workers = {}
for _, worker in ipairs(live_workers()) do
  local member = unpack_(call('HGET', K.members, worker))
  workers[#workers + 1] = {worker, member.name, member.limited_by or ''}
end
return pack({
  seeds = seeds, workers = workers, ended = crawl.ended, idle = crawl.idle_since ~= nil,
  queued = crawl.queued + crawl.delayed, in_flight = call('HLEN', K.held),
  seen = packed_size(K.seen)[1], failed = crawl.failed, failed_dropped = crawl.failed_dropped,
})
