-- A run's progress over time, in two lists of {time, pages, items, backlog, run}. The counts are
-- totals, so dropping a sample loses detail and nothing else.
local function history_keys()
  local prefix = K.meta:sub(1, -5)
  return prefix .. 'history:recent', prefix .. 'history:whole'
end

-- The counts are of the last `seconds`.
local function record_progress(pages, items, backlog, seconds)
  local RECENT, WHOLE, FINEST_STEP = 600, 500, 5
  local recent, whole = history_keys()
  local age = now - crawl.started

  local function newest(key)
    local stored = call('LINDEX', key, -1)
    return stored and unpack_(stored)
  end

  local function thin_whole()
    local kept, due = {}, 0
    for _, stored in ipairs(call('LRANGE', whole, 0, -1)) do
      local time = unpack_(stored)[1]
      if time >= due then kept[#kept + 1], due = stored, time + 2 * age / WHOLE end
    end
    call_all('RPUSH', whole, kept)
    call('LTRIM', whole, -min(#kept, WHOLE), -1)
  end

  local function append(sample)
    if call('RPUSH', recent, pack(sample)) > RECENT then call('LPOP', recent) end
    local before = newest(whole)
    if before and sample[1] - before[1] < max(FINEST_STEP, age / WHOLE) then return end
    if call('RPUSH', whole, pack(sample)) > WHOLE then thin_whole() end
  end

  local last = newest(recent)
  local fresh = not last or last[5] ~= crawl.run
  if fresh then
    call('UNLINK', recent, whole)
    last = {crawl.started, 0, 0, 0, crawl.run}
    append(last)
  end
  -- After a silence, the counts must not seem to be spread over it.
  if now - seconds > last[1] + 1 then
    last[1] = now - seconds
    append(last)
  end
  local sample = {max(now, last[1]), last[2] + pages, last[3] + items, backlog, crawl.run}
  if floor(sample[1]) == floor(last[1]) and last[1] > crawl.started then
    call('LSET', recent, -1, pack(sample))
  else
    append(sample)
  end
end
