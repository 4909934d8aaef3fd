#!lua
-- Admits a worker to the current run, or starts a new one. Input: crawl.Application.
-- Result: {outcome, run, detail}. The worker is in if the outcome is starts, joins or resumes.
--   ended, finished   the run is over for it; the detail is the reason
--   wait              the last run's workers are still closing; call again
--   bot, arguments, feed, feed_taken   refused; the detail is what differs
-- A repeat gives the same result.
--include crawl
--include queue
--include hosts
--include leases
--include members
local SEED_STEP = 1000

local function outcome(name, detail)
  return pack({name, crawl and crawl.run or 0, detail or ''})
end

-- Seeds that were drawn but never fetched go back, in their order. True when all have.
local function return_drawn_seeds()
  local seeds = call('ZRANGE', K.drawn, -SEED_STEP, -1)
  for at = #seeds, 1, -1 do
    if crawl.queued + crawl.delayed > 0 or call('EXISTS', K.held) == 1 then
      return_seed(unpack_(seeds[at]))
    end
    call('ZREM', K.drawn, seeds[at])
  end
  return #seeds < SEED_STEP
end

-- Crawls can share a seen-set. Its field `users` says of each, by its workers' key, whether it
-- persists. A new run empties the set unless another crawl is running or wants it kept.
local function renew_seen()
  local stored = call('HGET', K.seen, 'users')
  local users = stored and unpack_(stored) or {}
  local keep = input.persist and not input.flush
  users[K.workers] = nil
  for workers, persists in pairs(users) do
    keep = keep or persists and not input.flush or call('ZCOUNT', workers, now, '+inf') > 0
  end
  users[K.workers] = input.persist
  if not keep then call('UNLINK', K.seen) end
  call('HSET', K.seen, 'users', pack(users))
end

local function start_run(keep)
  renew_seen()
  local old = crawl or {tick = 0, failed = 0, failed_bytes = 0, failed_dropped = 0}
  if not keep then
    call('UNLINK', K.workers, K.members, K.hungry, K.held, K.parked, K.queue, K.delayed, K.hosts,
      K.ready, K.resting, K.permits, K.provisional, K.cookies, K.cookie_log, K.drawn)
    crawl = {
      tick = old.tick, failed = old.failed, failed_bytes = old.failed_bytes,
      failed_dropped = old.failed_dropped, queued = 0, delayed = 0, drawn = 0,
      cookie_version = 0, limits_version = 0,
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

local function differing_argument()
  if input.named_job or not input.arguments or not crawl.arguments then return nil end
  for _, sides in ipairs({{input.arguments, crawl.arguments}, {crawl.arguments, input.arguments}}) do
    for name, digest in pairs(sides[1]) do
      if sides[2][name] ~= digest then return name end
    end
  end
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

local known = crawl and load_member(input.worker)
if known then return outcome(known.outcome) end

local alone = not crawl or #live_workers() == 0
-- A worker died before its feed was stored, so the run is not over after all.
if crawl and crawl.ended and alone
    and (call('EXISTS', K.parked) == 1 or crawl.ended == 'finished' and crawl.queued > 0) then
  crawl.ended = nil
end
local flush = input.flush and alone
if crawl and crawl.ended then
  if now - input.process_age < crawl.ended_at then
    return input.needs_new_run and outcome('feed') or outcome('ended', crawl.ended)
  end
  if not alone then return outcome('wait') end
  local resumable = crawl.ended == 'shutdown' or input.persist and crawl.ended ~= 'finished'
  if input.named_job and not flush and not resumable then
    return input.needs_new_run and outcome('feed') or outcome('finished', crawl.ended)
  end
end

local result = alone and 'resumes' or 'joins'
if crawl and not crawl.ended and crawl.bot ~= input.bot and not flush then
  return outcome('bot', crawl.bot)
elseif not crawl or crawl.ended or flush then
  local keep = crawl and input.persist and not flush
  if crawl and not keep and not return_drawn_seeds() then return outcome('wait') end
  start_run(keep)
  result = 'starts'
elseif differing_argument() then
  return outcome('arguments', differing_argument())
elseif input.needs_new_run then
  return outcome('feed')
end
for _, feed in ipairs(input.feeds) do
  if crawl.feeds[feed] then return outcome('feed_taken', feed) end
end
for _, feed in ipairs(input.feeds) do crawl.feeds[feed] = true end

-- A stop also holds for a process that was starting when it was ordered.
if crawl.stopped and now - input.process_age > crawl.stopped then crawl.stopped = nil end
if alone then crawl.opened, crawl.idle_since = now, nil end
if not input.passive or not crawl.limits then store_limits() end
local member = new_member(input)
member.outcome = result
call('HSET', K.members, input.worker, pack(member))
call('ZADD', K.workers, now + input.timeout, input.worker)
save_crawl()
return outcome(result)
