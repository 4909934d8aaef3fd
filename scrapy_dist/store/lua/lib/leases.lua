-- What workers hold, and how it comes back. A held entry is {kind, host, rank, body, since}. For a
-- seed, the body is its number in `drawn`; for an orphan, its URL.
local REQUEST, SEED, ORPHAN, START = 1, 2, 3, 4
local SUSPECT_STRIKES, FATAL_STRIKES, ITEMS_STORED = 2, 4, 16
local FAILED_LIMIT, FAILED_BYTES_LIMIT = 10000, 64 * 2 ^ 20
local STEP = 100 -- entries that one call moves for a worker that has gone

local function lease_field(worker, lease)
  return worker .. digits(lease)
end

local function drawn_seed(number)
  local member = call('ZRANGEBYSCORE', K.drawn, number, number)[1]
  return member and unpack_(member)
end

local function forget_seed(number)
  if call('ZREMRANGEBYSCORE', K.drawn, number, number) > 0 then crawl.drawn = crawl.drawn - 1 end
end

-- A drawn seed is {number, key, type, data, score}.
local function return_seed(seed)
  local key, type_, data = seed[2], seed[3], seed[4]
  if type_ == 'list' then
    return redis.pcall('LPUSH', key, data)
  elseif type_ == 'set' then
    return redis.pcall('SADD', key, data)
  end
  return redis.pcall('ZADD', key, seed[5], data)
end

local function record_failure(failure, entry)
  if entry and entry[1] == SEED then
    failure.seed = drawn_seed(entry[4])
    forget_seed(entry[4])
  elseif entry and entry[1] == REQUEST then
    failure.request = {entry[2], entry[3], entry[4]}
  end
  failure.id, failure.time = tick(), now
  local record = pack(failure)
  if crawl.failed >= FAILED_LIMIT or crawl.failed_bytes + #record > FAILED_BYTES_LIMIT then
    crawl.failed_dropped = crawl.failed_dropped + 1
    return
  end
  call('ZADD', K.failed, failure.id, record)
  crawl.failed, crawl.failed_bytes = crawl.failed + 1, crawl.failed_bytes + #record
end

local function with_flags(body, flags)
  return string.char(flags) .. body:sub(2)
end

local function hand_back(entry)
  local kind, body = entry[1], entry[4]
  if kind == REQUEST then
    enqueue_first(entry[2], entry[3], body)
  elseif kind == SEED then
    local seed = drawn_seed(body)
    local result = seed and return_seed(seed)
    if type(result) == 'table' then
      record_failure({reason = 'bad_seed', error = result.err}, entry)
    end
    forget_seed(body)
  elseif kind == ORPHAN then
    record_failure({
      reason = 'local_request_lost', url = body,
      error = 'Its worker stopped, and no stored request leads to it.',
    })
  else
    crawl.start_done, crawl.start_position, crawl.leader = false, 0, nil
    tick()
  end
end

-- Any death makes all that the worker held a little more suspect. A suspect runs alone, and from
-- then on only a death during that run counts against it.
local function strike(entry, ran_alone)
  if entry[1] ~= REQUEST then return hand_back(entry) end
  local flags = entry[4]:byte()
  if flags % 16 < SUSPECT_STRIKES or ran_alone then flags = flags + 1 end
  entry[4] = with_flags(entry[4], flags)
  if flags % 16 < FATAL_STRIKES then return hand_back(entry) end
  record_failure({
    reason = 'killed_workers',
    error = FATAL_STRIKES .. ' workers died holding it, the last ones with nothing else running.',
  }, entry)
end

local function unpark(member)
  local entry = unpack_(member:sub(#input.worker + NUMBER_BYTES + 1))
  if entry[1] == REQUEST then
    entry[4] = with_flags(entry[4], ITEMS_STORED)
  end
  hand_back(entry)
  call('ZREM', K.parked, member)
end

-- Takes back a step of what a worker holds. Returns true when it holds nothing more.
local function reclaim(worker, member)
  local steps = 0
  for _, field in ipairs(call('HKEYS', K.held)) do
    if steps == STEP then return false end
    if field:sub(1, #worker) == worker then
      local entry = unpack_(call('HGET', K.held, field))
      if member.died then
        strike(entry, field == lease_field(worker, member.solo))
      else
        hand_back(entry)
      end
      call('HDEL', K.held, field)
      steps = steps + 1
    end
  end
  local low, high = span(worker)
  local permits = call('ZRANGEBYLEX', K.permits, low, high, 'LIMIT', 0, STEP)
  for _, permit in ipairs(permits) do
    local name = permit:sub(#worker + 3)
    local host = load_host(name)
    if host.turn == worker then
      -- It may have just started a download.
      local _, delay = host_limits(name, host)
      host.next_at = max(host.next_at, now + delay)
    end
    set_permits(name, host, worker, 0)
  end
  local parked = call('ZRANGEBYLEX', K.parked, low, high, 'LIMIT', 0, STEP)
  for _, member_ in ipairs(parked) do unpark(member_) end
  return #permits < STEP and #parked < STEP
end
