-- What exchange.lua and leave.lua share: who may write, and when the run is over.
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
    local type_ = call('TYPE', key).ok
    if type_ ~= 'none' and type_ ~= expected then
      return nil, answer({blocked = string.format(
        'the key %s is a %s and must be a %s; rename or delete it', key, type_, expected)})
    end
  end
  member.seq = input.seq
  return member
end

local function nothing_left()
  if crawl.paused or crawl.stopped then return false end
  return crawl.queued == 0 and crawl.delayed == 0 and crawl.start_done
    and call('EXISTS', K.held, K.queue, K.delayed) == 0 and not seeds_waiting()
    -- A worker that has gone may still have parked requests to give back.
    and not call('ZRANGEBYSCORE', K.workers, '-inf', now, 'LIMIT', 0, 1)[1]
end

-- Notes whether the fleet is idle, and ends the run once every worker has agreed to.
local function judge_idleness(caller)
  local idle, agreed, voters = not crawl.ended and not caller.busy and nothing_left(), true, 0
  for _, worker in ipairs(idle and live_workers() or {}) do
    local member = worker == me and caller or load_member(worker)
    if not member.passive then
      idle, agreed = idle and not member.busy, agreed and member.vote == crawl.tick
      voters = voters + 1
    end
  end
  if not idle then
    crawl.idle_since, crawl.proposed = nil, nil
  elseif agreed and voters > 0 then
    end_run(crawl.proposed or 'finished')
    call('UNLINK', K.hosts, K.resting)
  elseif not crawl.idle_since or crawl.idle_epoch ~= crawl.tick then
    crawl.idle_since, crawl.idle_epoch = now, crawl.tick
    ring_all()
  end
end
