#!lua flags=no-writes
-- Reads the state of one place of a crawl. No input. Result: a table, empty if there is no crawl.
--include crawl
--include seen

if not crawl then return pack({}) end

local workers = {}
-- A score of 0 is that of a worker that has been expelled.
local deadlines = crawl.partition and {}
  or call('ZRANGEBYSCORE', K.workers, '(0', '+inf', 'WITHSCORES')
for at = 1, #deadlines, 2 do
  local stored, deadline = call('HGET', K.members, deadlines[at]), tonumber(deadlines[at + 1])
  local member = stored and unpack_(stored)
  workers[#workers + 1] = member and {
    id = deadlines[at], name = member.name, alive = deadline >= now, passive = member.passive,
    silent_for = max(0, now - deadline + (member.timeout or 0)), age = now - member.joined,
    limited_by = member.limited_by or '',
  } or nil
end

local missing = {}
for name, expected in pairs({
  queue = crawl.queued, hosts = crawl.queued, tiers = crawl.tiers, pages = crawl.pages,
  delayed = crawl.delayed, failed = crawl.failed,
}) do
  if expected > 0 and call('EXISTS', K[name]) == 0 then missing[#missing + 1] = K[name] end
end

return pack({
  now = now, run = crawl.run, started = crawl.started, opened = crawl.opened,
  ended = crawl.ended, ended_at = crawl.ended and crawl.ended_at, idle = crawl.idle_since ~= nil,
  paused = crawl.paused ~= nil, stopped = crawl.stopped ~= nil, workers = workers,
  missing = missing, queued = crawl.queued + crawl.delayed, delayed = crawl.delayed,
  in_flight = call('HLEN', K.held), seen = (measure_seen()),
  hosts = call('HLEN', K.hosts), ready_hosts = call('ZCARD', K.ready),
  failed = crawl.failed, failed_dropped = crawl.failed_dropped,
  failed_in_run = call('ZCOUNT', K.failed, '(' .. digits(crawl.first_tick or 0), '+inf')
    + crawl.failed_dropped - (crawl.dropped_before or 0),
})
