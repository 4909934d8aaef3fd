-- Workers. `workers` scores each by its deadline. `members` holds its record and its last reply;
-- the record outlives a death, to tell a worker that wakes whether its last batch counted.
local function load_member(worker)
  local stored = call('HGET', K.members, worker)
  return stored and unpack_(stored)
end

local function new_member(terms)
  return {
    name = terms.name, passive = terms.passive, busy = not terms.passive,
    seq = 0, vote = -1, solo = 0, lease = 0, joined = now, timeout = input.timeout,
  }
end

-- Wakes a worker. Returns false if it has not answered the last ring. Best effort: the key is
-- not declared, and a worker that misses a ring hears the news with its next heartbeat.
local function ring(worker)
  if crawl.partition then return true end -- the bells are at home
  local bell = K.meta:sub(1, -5) .. 'bell:' .. worker
  local rings = redis.pcall('RPUSH', bell, '')
  redis.pcall('EXPIRE', bell, '60')
  return rings == 1
end

local function ring_all()
  for _, worker in ipairs(live_workers()) do
    if worker ~= input.worker then ring(worker) end
  end
end

local function end_run(reason)
  if crawl.ended then return end
  crawl.ended, crawl.ended_at = reason, now
  tick()
  ring_all()
end

-- From here on the worker's writes are refused. `reap` takes back what it holds.
local function expel(worker, member, died)
  member.gone, member.died = true, died
  call('HSET', K.members, worker, pack(member))
  call('HDEL', K.members, worker .. ':reply')
  call('ZADD', K.workers, '0', worker)
  call('ZREM', K.hungry, worker)
  if crawl.leader == worker then crawl.leader = nil end
  tick()
  ring_all()
end

-- In a spread crawl, what another worker needs to settle the affairs of one that has gone.
local will

-- Deals with one overdue worker. Returns true if there may be more to do.
local function reap()
  local overdue = now < heard.grace and 0 or now
  local worker = call('ZRANGEBYSCORE', K.workers, '-inf', overdue, 'LIMIT', 0, 1)[1]
  if not worker then return false end
  local member = load_member(worker)
  if not member.gone then expel(worker, member, true) end
  if input.spread and not member.buried then
    local journal = member.delivering and call('HGET', K.members, worker .. ':journal') or ''
    will = {worker, member.seq, journal, member.leads or false, member.died, member.solo}
    return false
  end
  if reclaim(worker, member) then
    call('ZREM', K.workers, worker)
    call('HDEL', K.members, worker .. ':journal')
    if not member.died then call('HDEL', K.members, worker) end
  end
  return true
end
