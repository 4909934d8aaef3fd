-- Hands out requests and host permits, and shares both among the workers that want them.
local me = input.worker
local grants, grant_of, reports = {}, {}, {}
local rivals, rival_count, was_hungry = {}, 0, false
local left_some = false -- for others, who may not come for it
-- Most of a script's time goes on each host that it touches.
local DUE_STEP, MOST_HOSTS, FEWEST_HOSTS = 64, 80, 32

-- Takes in what the worker says of its hosts: permits and turns given back, and what it learned.
local function read_reports()
  for _, report in ipairs(input.hosts) do
    local name, permits, active, queued, keeps_turn, next_at, delay = unpack(report)
    local host = load_host(name)
    reports[name] = {
      active = active, queued = queued, held = host.holders[me], had_turn = host.turn == me,
    }
    if host.turn == me and not keeps_turn then host.turn, offered = nil, true end
    set_permits(name, host, me, min(permits, host.holders[me] or 0))
    host.next_at = max(host.next_at, next_at)
    if delay >= 0 and not (host.limit and host.limit.delay) then host.delay = delay end
    -- As long as Scrapy keeps an idle slot.
    if host.delay then host.forget_at = max(now, host.next_at) + 60 end
  end
end

local function release_due()
  for _, packed in ipairs(call('ZRANGEBYSCORE', K.delayed, '-inf', now, 'LIMIT', 0, DUE_STEP)) do
    enqueue(unpack(unpack_(packed), 2))
    call('ZREM', K.delayed, packed)
    crawl.delayed = crawl.delayed - 1
  end
end

local function find_rivals()
  for _, worker in ipairs(call('ZRANGE', K.hungry, '0', '-1')) do
    if worker == me then
      was_hungry = true
    else
      rival_count = rival_count + 1
      rivals[rival_count] = worker
    end
  end
end

-- The permits that this worker may have, and whether a hungry worker would be left with none.
local function share_of(host, limit)
  if not crawl.limits.fleet then return limit, false end
  local others, waiting = {}, 0
  for worker, permits in pairs(host.holders) do others[worker] = {permits, false} end
  for _, worker in ipairs(rivals) do
    if others[worker] then
      others[worker][2] = true
    elseif host.count > 0 then
      others[worker], waiting = {0, true}, waiting + 1
    end
  end
  others[me] = nil
  local count, left = 0, limit
  for _ in pairs(others) do count = count + 1 end
  local share = ceil(limit / (count + 1))
  for _, other in pairs(others) do left = left - max(other[1], other[2] and share or 0) end
  return max(share, left), waiting > 0 and count * share >= limit
end

local function hold(member, leases, entry)
  member.lease = member.lease + 1
  leases[#leases + 1] = lease_field(me, member.lease)
  leases[#leases + 1] = pack(entry)
end

-- Grants up to `quota` requests of one host, and the permits to fetch them. Returns how many.
local function serve(member, leases, name, quota)
  local host = load_host(name)
  local limit, delay = host_limits(name, host)
  if host.paused then limit = 0 end
  local mine = host.holders[me] or 0
  -- A host that is not reported is as well stocked as it may be, which without the turn is not at all.
  local report = reports[name]
    or {active = mine, queued = delay > 0 and 0 or floor(mine * input.depth + 0.5)}
  local allowed, crowded = share_of(host, limit)
  local free = limit - (crawl.limits.fleet and permits_out(host) or mine)
  local permits = min(allowed, mine + max(0, free), input.slots)
  local open = permits > 0 and host.next_at <= now + input.lead and (host.turn or me) == me

  local stock = max(0, permits - report.active) + floor(permits * input.depth + 0.5)
  if delay > 0 then stock = max(1, floor(input.turn_length / delay)) + input.burst end
  -- With its share of permits in use, it would sit on the turn while another could start.
  if delay > 0 and rival_count > 0 and report.active >= permits then stock = 0 end
  local usable = open and max(0, min(stock - report.queued, host.count)) or 0
  local count = min(usable, quota, ceil(host.count / (rival_count + 1)))
  -- Let this worker's requests run out, so that its permits or its turn pass on.
  if crowded and (report.held or mine > 0) then count = 0 end
  if rival_count > 0 and (report.had_turn or host.turn == me) then count = 0 end
  left_some = left_some or count < usable

  local first, bodies, added = member.lease + 1, {}, 0
  if count > 0 then
    host.count, crawl.queued, offered = host.count - count, crawl.queued - count, true
    host.top = queue_pop(name, count, host.count > 0, function(rank, body)
      bodies[#bodies + 1] = body
      hold(member, leases, {REQUEST, name, rank, body, now})
    end)
    tick()
    leave_ready(host) -- to the back of the line
  end
  if open and report.queued + count > 0 then
    added = max(0, min(permits, report.active + report.queued + count) - mine)
    set_permits(name, host, me, mine + added)
    if delay > 0 then host.turn = me end
  end
  if count > 0 or reports[name] then
    grants[#grants + 1] = {
      name, added, allowed, host.turn == me, host.next_at, delay, host.limit or false, first, bodies,
    }
  end
  grant_of[name] = true
  return count
end

-- Serves hosts in order of priority. Among equals, hosts that are waiting for a worker go before
-- those that this worker already has. Returns how much of `want` there is no work for, and whether
-- it has stopped early to keep the script short.
local function claim(member, leases, want)
  local hosts_left = floor(max(FEWEST_HOSTS, MOST_HOSTS - #incoming / input.stretch) * input.stretch)
  write_incoming()
  local due = call('ZRANGEBYSCORE', K.resting, '-inf', now + input.lead, 'LIMIT', 0, DUE_STEP)
  for _, name in ipairs(due) do load_host(name) end
  for _, name in ipairs(host_names) do place_host(name, hosts[name]) end

  local candidates, listed = {}, {}
  if want > 0 then
    -- Hosts on which this worker has its share are passed over, so look that much further.
    local reach = min(want, hosts_left) + min(input.slots, 100)
    for _, place in ipairs(call('ZRANGE', K.ready, '0', digits(reach))) do
      local priority = priority_at(place, 1)
      local name = place:sub(#priority + NUMBER_BYTES + 1)
      candidates[#candidates + 1], listed[name] = {priority, #candidates, name}, true
    end
    local sorted = #candidates
    for _, report in ipairs(input.hosts) do
      local host = hosts[report[1]]
      if host.count > 0 and host.holders[me] and not listed[report[1]] then
        candidates[#candidates + 1] = {host.top, #candidates, report[1]}
      end
    end
    if #candidates > sorted then
      table.sort(candidates, function(a, b)
        if a[1] == b[1] then return a[2] < b[2] end
        return sorts_before(a[1], b[1])
      end)
    end
  end

  local last_equal = 0
  for at, candidate in ipairs(candidates) do
    if want == 0 or hosts_left == 0 then break end
    while candidates[last_equal + 1] and candidates[last_equal + 1][1] == candidate[1] do
      last_equal = last_equal + 1
    end
    local sharers = min(last_equal - at + 1, hosts_left)
    local count = serve(member, leases, candidate[3], ceil(want / sharers))
    want, hosts_left = want - count, hosts_left - min(count, 1)
  end
  for _, report in ipairs(input.hosts) do
    if not grant_of[report[1]] then serve(member, leases, report[1], 0) end
  end
  if want > 0 and (hosts_left == 0 or #due == DUE_STEP) then return 0, true end
  return want, false
end

-- When a hungry worker should look again without being rung; 0 for never.
local function next_chance()
  local soonest = left_some and now + input.lead or math.huge
  local resting = call('ZRANGE', K.resting, '0', '0', 'WITHSCORES')[2]
  if resting then soonest = min(soonest, resting - input.lead) end
  if crawl.delayed > 0 then
    soonest = min(soonest, call('ZRANGE', K.delayed, '0', '0', 'WITHSCORES')[2] + 0)
  end
  return soonest < math.huge and soonest or 0
end

-- Wakes the two workers that have waited longest. Each that gets work wakes the next ones.
local function ring_rivals()
  if rival_count == 0 or not offered then return end
  if not input.spread and call('EXISTS', K.ready, K.resting, K.delayed) == 0 then return end
  local rung = 0
  for _, worker in ipairs(rivals) do
    -- One that does not answer must not keep a share of every host.
    if ring(worker) then rung = rung + 1 else call('ZREM', K.hungry, worker) end
    if rung == 2 then return end
  end
end
