-- The changes that a batch can carry, applied in the order sent.
local REMEMBER, REPEATABLE, PROVISIONAL, IS_ORPHAN = 1, 2, 4, 8
local DUPLICATE, RESERVED, ALREADY_SENT = 1, 2, 3
local ops, verdicts, released, new_items, pushes = {}, {}, {}, {}, 0
local unfinished, still_parked = false, nil

local function has(flags, flag)
  return bit.band(flags, flag) ~= 0
end

local function mark_is_new(mark, own_mark, flags)
  local again = own_mark ~= '' and crawl.leader == me
    and not packed_add(K.marks, own_mark)
  if again then return has(flags, REPEATABLE) end
  if has(flags, REMEMBER) then return packed_add(K.marks, mark) end
  return not packed_find(K.marks, mark)
end

-- A reservation lasts as long as its worker, so a death needs no cleaning up.
local function is_reserved(fingerprint)
  local owner = crawl.has_provisional and call('HGET', K.provisional, fingerprint)
  return owner and tonumber(call('ZSCORE', K.workers, owner) or 0) > 0
end

local function judge(fingerprint, mark, own_mark, flags)
  if mark ~= '' and not mark_is_new(mark, own_mark, flags) then return ALREADY_SENT end
  if fingerprint == '' then return nil end
  if is_reserved(fingerprint) then return RESERVED end
  if was_seen(fingerprint, not has(flags, PROVISIONAL)) then return DUPLICATE end
  if not has(flags, PROVISIONAL) then return nil end
  call('HSET', K.provisional, fingerprint, me)
  crawl.has_provisional = true
end

-- Returns whether the request is accepted.
local function ask(fingerprint, mark, own_mark, flags)
  pushes = pushes + 1
  local verdict = judge(fingerprint, mark, own_mark, flags)
  if verdict then verdicts[#verdicts + 1] = {pushes, verdict} end
  return not verdict
end

function ops.store(host, rank, body, flags, wait, lease)
  if has(flags, IS_ORPHAN) then
    call('HSET', K.held, lease_field(me, lease), pack({ORPHAN, host, rank, body}))
    tick()
  elseif has(flags, PROVISIONAL) then
    tick()
  elseif wait > 0 then
    call('ZADD', K.delayed, now + wait, pack({tick(), host, rank, body}))
    crawl.delayed, offered = crawl.delayed + 1, true
  else
    enqueue(host, rank, body)
  end
end

function ops.push(host, rank, body, fingerprint, mark, own_mark, flags, wait, lease)
  if ask(fingerprint, mark, own_mark, flags) then ops.store(host, rank, body, flags, wait, lease) end
end

function ops.skip() end

-- The local request is done. Unless it `counts` as seen, it can be made again.
function ops.settle(fingerprint, counts)
  if counts then was_seen(fingerprint, true) end
  call('HDEL', K.provisional, fingerprint)
end

-- Keys made from scrapy-redis's fingerprints, and marks of what it has done.
function ops.inherit(keys, marks)
  if #keys > 0 then call('HSET', K.seen, 'inherited', '1') end
  for _, key in ipairs(keys) do was_seen(key, true) end
  for _, mark in ipairs(marks) do packed_add(K.marks, mark) end
end

-- `key` is for a list other than the crawl's own.
function ops.item(data, key)
  key = key or K.items
  new_items[key] = new_items[key] or {}
  table.insert(new_items[key], data)
end

function ops.ack(lease)
  released[#released + 1] = lease_field(me, lease)
end

local function give_up(lease)
  local entry = call('HGET', K.held, lease_field(me, lease))
  ops.ack(lease)
  return entry and unpack_(entry)
end

function ops.back(lease)
  local entry = give_up(lease)
  if entry then hand_back(entry) end
end

function ops.fail(lease, reason, error_, url)
  record_failure({reason = reason, error = error_, url = url}, give_up(lease))
end

-- The request is done, but its items are in a feed that a crash would lose. Without a lease, the
-- items came from start().
function ops.park(lease, number)
  local entry = give_up(lease) or {START, '', '', ''}
  if entry[1] == REQUEST or entry[1] == START then
    call('ZADD', K.parked, '0', me .. struct.pack('>I7', number) .. pack(entry))
  end
end

-- The feeds of what was parked below `number` are stored.
function ops.saved(number)
  local low, high = '[' .. me, '(' .. me .. struct.pack('>I7', number)
  local stop = call('ZRANGEBYLEX', K.parked, low, high, 'LIMIT', 5000, 1)[1]
  call('ZREMRANGEBYLEX', K.parked, low, stop and '(' .. stop or high)
  still_parked = stop ~= nil
  unfinished = unfinished or still_parked
end

ops.seed_done = forget_seed

function ops.start_progress(position, done)
  if crawl.leader ~= me then return end
  crawl.start_position = max(crawl.start_position, position)
  crawl.start_done = done
end

function ops.start_digest(digest)
  crawl.start_digest = crawl.start_digest or digest
end

function ops.tally(name, count, reset)
  crawl.tallies[name] = (not reset and crawl.tallies[name] or 0) + count
end

-- The run is to end for this reason, once every worker has voted.
function ops.propose(reason)
  crawl.proposed = reason
end

ops.stop = end_run

-- A site asked for a rest: those that hold its permits must hear of it now.
function ops.rest(name, until_)
  local host = load_host(name)
  host.next_at, host.rest = max(host.next_at, until_), max(host.rest or 0, until_)
  crawl.limits_version = crawl.limits_version + 1
  for worker in pairs(host.holders) do
    if worker ~= me then ring(worker) end
  end
end

-- An empty value is a deletion.
function ops.cookie(key, value)
  crawl.cookie_version = crawl.cookie_version + 1
  call('HSET', K.cookies, key, value)
  call('ZADD', K.cookie_log, crawl.cookie_version, key)
end

ops.stat = merge_stat
ops.sweep = sweep_seen
ops.progress = record_progress

local function apply_ops()
  for _, op in ipairs(input.ops) do ops[op[1]](unpack(op, 2)) end
  for key, items in pairs(new_items) do call_all('RPUSH', key, items) end
  call_all('HDEL', K.held, released)
  unfinished = sweep_seen() or unfinished
end
