-- What a joining worker sets up, at home and in each partition.
local function start_run(keep)
  renew_seen()
  local old = crawl or {tick = 0, failed = 0, failed_bytes = 0, failed_dropped = 0}
  if not keep then
    call('UNLINK', K.workers, K.members, K.hungry, K.held, K.parked, K.queue, K.tiers, K.pages,
      K.delayed, K.hosts, K.ready, K.resting, K.permits, K.provisional, K.cookies, K.cookie_log,
      K.drawn)
    crawl = {
      tick = old.tick, failed = old.failed, failed_bytes = old.failed_bytes,
      failed_dropped = old.failed_dropped, queued = 0, tiers = 0, pages = 0, delayed = 0,
      drawn = 0, cookie_version = 0, limits_version = 0,
    }
  end
  call('UNLINK', K.marks, K.stats, K.stat_rules)
  call('HSET', K.meta, 'format', FORMAT)
  crawl.run, crawl.started = max(floor(now * 1000), (old.run or 0) + 1), now
  crawl.bot, crawl.arguments = input.bot, input.arguments
  crawl.tallies, crawl.feeds = {}, {}
  crawl.start_done, crawl.start_position, crawl.start_digest = false, 0, nil
  crawl.ended, crawl.leader, crawl.paused, crawl.stopped = nil, nil, nil, nil
  crawl.first_tick, crawl.dropped_before = crawl.tick, crawl.failed_dropped
end

local function store_limits()
  crawl.limits = {
    fleet = input.polite_fleet, concurrency = input.concurrency, delay = input.delay,
    by_host = #input.host_limits > 0,
  }
  local fields = {}
  for _, limit in ipairs(input.host_limits) do
    fields[#fields + 1] = limit[1]
    fields[#fields + 1] = pack({concurrency = limit[2], delay = limit[3]})
  end
  call('UNLINK', K.limits)
  call_all('HSET', K.limits, fields)
end
