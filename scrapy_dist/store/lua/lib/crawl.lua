-- The crawl's own record, which `save_crawl` writes back.
--include script
local meta = call('HMGET', K.meta, 'format', 'crawl', 'heard')
if meta[1] and meta[1] ~= FORMAT then
  return redis.error_reply('FORMAT ' .. meta[1])
end
local crawl = meta[2] and unpack_(meta[2])

-- After a silence from everyone, Redis itself may have been away. Workers then get this long to
-- report before they count as dead.
local GRACE = 3
local heard = meta[3] and unpack_(meta[3]) or {at = now, grace = 0}
if input.timeout and now - heard.at > input.timeout / 2 then
  heard.grace = now + min(GRACE, input.timeout)
end
heard.at = now

-- The priority that starts at position `at`: its first byte gives its length.
local function priority_at(text, at)
  return text:sub(at, at + math.abs(text:byte(at) - 128))
end

-- Returns summary.Summary, and whether there is work to be had, now or in time.
local function summarize()
  local function first_score(key)
    return tonumber(call('ZRANGE', key, '0', '0', 'WITHSCORES')[2] or 0)
  end
  local place = crawl.queued > 0 and call('ZRANGE', K.ready, '0', '0')[1]
  local rested_at = first_score(K.resting)
  return pack({
    crawl.run, crawl.queued,
    crawl.queued + crawl.delayed == 0 and call('EXISTS', K.held, K.queue, K.delayed) == 0,
    call('EXISTS', K.parked) == 1, place and priority_at(place, 1) or '', rested_at,
    crawl.delayed > 0 and first_score(K.delayed) or 0,
    crawl.limits_version, crawl.failed, crawl.failed_dropped,
  }), (place or rested_at > 0 or crawl.delayed > 0) and true
end

local function save_crawl()
  if crawl.partition then
    local summary, has_offer = summarize()
    call('HSET', K.meta, 'crawl', pack(crawl), 'summary', summary)
    return summary, has_offer
  elseif input.timeout then
    call('HSET', K.meta, 'crawl', pack(crawl), 'heard', pack(heard))
  else
    call('HSET', K.meta, 'crawl', pack(crawl))
  end
end

local NUMBER_BYTES = 7 -- of a number in a sorted-set member, packed as '>I7'

-- A number that is never given out twice. It moves whenever work does, so it is also the epoch.
local function tick()
  crawl.tick = crawl.tick + 1
  return crawl.tick
end

-- The bounds of the sorted-set members that start with `prefix`. What follows a prefix never
-- starts with byte 255.
local function span(prefix)
  return '[' .. prefix, '(' .. prefix .. '\255'
end

local function live_workers()
  return call('ZRANGEBYSCORE', K.workers, now, '+inf')
end
