-- What exchange.lua and leave.lua share: who may write, and when the run is over.
local spread = input.spread
-- A look at the partitions shows one moment only if no work has moved since before it.
local outdated = spread and spread.looked_at ~= nil and crawl and spread.looked_at ~= crawl.tick

local function answer(reply)
  return {pack(now), pack(reply)}
end

-- Returns the caller's record if its batch is to be applied; otherwise nil and the answer.
local function admit()
  if not crawl or crawl.run ~= input.run then return nil, answer({stale = 'lost'}) end
  local member = load_member(me)
  if input.rejoin and not member then
    local old = load_member(input.rejoin.replaces)
    if old and not old.gone then expel(input.rejoin.replaces, old, false) end
    member = new_member(input.rejoin)
  end
  if not member or member.gone then
    local stale = member and 'expelled' or 'rewound'
    return nil, answer({stale = stale, applied = member and member.seq == input.seq})
  end
  if member.seq == input.seq then
    call('ZADD', K.workers, now + input.timeout, me)
    return nil, {pack(now), call('HGET', K.members, me .. ':reply')}
  end
  if member.seq ~= input.seq - 1 then return nil, answer({stale = 'rewound'}) end

  -- Scripts do not roll back, so find what would fail halfway before writing anything.
  local needed = {}
  for _, op in ipairs(input.ops) do
    if op[1] == 'item' then needed[op[3] or K.items] = 'list' end
    if op[1] == 'stat' then needed[K.stats] = 'hash' end
  end
  for key, expected in pairs(needed) do
    local wrong = wrong_type(key, expected)
    if wrong then return nil, answer({blocked = wrong}) end
  end
  member.seq = input.seq
  if spread then
    member.delivering = spread.journal ~= ''
    if spread.moved then tick() end
  end
  return member
end

local function nothing_left()
  if crawl.paused or crawl.stopped then return false end
  return crawl.queued == 0 and crawl.delayed == 0 and crawl.start_done
    and call('EXISTS', K.held, K.queue, K.delayed) == 0 and not seeds_waiting()
    and not (spread and spread.quiet == false)
    -- A worker that has gone may still have parked requests to give back.
    and not call('ZRANGEBYSCORE', K.workers, '-inf', now, 'LIMIT', 0, 1)[1]
end

-- Returns whether the fleet is known to be idle, and ends the run once every worker has agreed to.
local function judge_idleness(caller)
  local idle, agreed, voters = not crawl.ended and not caller.busy and nothing_left(), true, 0
  local delivering = false
  for _, worker in ipairs(idle and live_workers() or {}) do
    local member = worker == me and caller or load_member(worker)
    if not member.passive then
      idle, agreed = idle and not member.busy, agreed and member.vote == crawl.tick
      delivering, voters = delivering or member.delivering, voters + 1
    end
  end
  local unchanged = crawl.idle_since and crawl.idle_epoch == crawl.tick
  local certain = not delivering and (not spread or spread.quiet and not outdated)
  if not idle or not certain and not unchanged then
    crawl.idle_since, crawl.proposed = nil, nil
  elseif not certain then
    -- The journal may hold nothing but duplicates, which must not restart the idle time.
    crawl.in_doubt = crawl.in_doubt or delivering
    return not delivering
  elseif agreed and voters > 0 then
    end_run(crawl.proposed or 'finished')
    call('UNLINK', K.hosts, K.resting)
  elseif not unchanged or crawl.in_doubt then
    crawl.idle_since = unchanged and crawl.idle_since or now
    crawl.idle_epoch, crawl.in_doubt = crawl.tick, nil
    ring_all()
  end
  return crawl.idle_since ~= nil
end
