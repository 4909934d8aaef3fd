#!lua
-- Admits a worker to the current run, or starts a new one. Input: crawl.Application.
-- Result: {outcome, run, detail, opening}; open.lua takes the last. The worker is in if the outcome
-- is starts, joins or resumes.
--   ended, finished   the run is over for it; the detail is the reason
--   wait              the last run's workers are still closing; call again
--   bot, seen, arguments, feed, feed_taken   refused; the detail is what differs
-- A repeat gives the same result.
--include crawl
--include seen
--include runs
--include queue
--include hosts
--include leases
--include members
local SEED_STEP = 1000
local elsewhere = input.elsewhere -- what the partitions hold

local function outcome(name, detail)
  return pack({name, crawl and crawl.run or 0, detail or '', crawl and crawl.opening or false})
end

-- Seeds that were drawn but never fetched go back, in their order. True when all have.
local function return_drawn_seeds()
  local seeds = call('ZRANGE', K.drawn, -SEED_STEP, -1)
  for at = #seeds, 1, -1 do
    if elsewhere.work or crawl.queued + crawl.delayed > 0 or call('EXISTS', K.held) == 1 then
      return_seed(unpack_(seeds[at]))
    end
    call('ZREM', K.drawn, seeds[at])
  end
  return #seeds < SEED_STEP
end

local function differing_argument()
  if input.named_job or not input.arguments or not crawl.arguments then return nil end
  for _, sides in ipairs({{input.arguments, crawl.arguments}, {crawl.arguments, input.arguments}}) do
    for name, digest in pairs(sides[1]) do
      if sides[2][name] ~= digest then return name end
    end
  end
end

-- Another worker has just created the crawl, in other partitions than this one had in mind.
if crawl and (call('HGET', K.meta, 'partitions') or '') ~= input.layout then
  return outcome('wait')
end
local known = crawl and load_member(input.worker)
if known then return outcome(known.outcome) end

local alone = not crawl or #live_workers() == 0
-- A worker died before its feed was stored, so the run is not over after all.
if crawl and crawl.ended and alone and (elsewhere.parked or call('EXISTS', K.parked) == 1
    or crawl.ended == 'finished' and crawl.queued + elsewhere.queued > 0) then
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
local other_seen = seen_conflict(not crawl or crawl.ended or flush)
if crawl and not crawl.ended and crawl.bot ~= input.bot and not flush then
  return outcome('bot', crawl.bot)
elseif other_seen then
  return outcome('seen', other_seen)
elseif not crawl or crawl.ended or flush then
  local keep = crawl and input.persist and not flush
  if crawl and not keep and not return_drawn_seeds() then return outcome('wait') end
  start_run(keep)
  if input.layout ~= '' then
    call('HSET', K.meta, 'partitions', input.layout)
    crawl.opening = {keep or false, input.persist, input.flush}
  end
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
-- One from the future came in a dump, from a server with another clock.
if crawl.stopped and (now - input.process_age > crawl.stopped or crawl.stopped > now) then
  crawl.stopped = nil
end
if alone then crawl.opened, crawl.idle_since = now, nil end
if not input.passive or not crawl.limits then store_limits() end
local member = new_member(input)
member.outcome = result
call('HSET', K.members, input.worker, pack(member))
call('ZADD', K.workers, now + input.timeout, input.worker)
save_crawl()
return outcome(result)
