-- The script's input, the time, and the crawl's own record, which `save_crawl` writes back.
local call, pack, unpack_ = redis.call, cmsgpack.pack, cmsgpack.unpack
local min, max, floor, ceil = math.min, math.max, math.floor, math.ceil
local input = unpack_(ARGV[1])
local clock = call('TIME')
local now = clock[1] + clock[2] / 1e6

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

local function save_crawl()
  if input.timeout then
    call('HSET', K.meta, 'crawl', pack(crawl), 'heard', pack(heard))
  else
    call('HSET', K.meta, 'crawl', pack(crawl))
  end
end

-- A number that is never given out twice. It moves whenever work does, so it is also the epoch.
local function tick()
  crawl.tick = crawl.tick + 1
  return crawl.tick
end

-- Digits that Lua's own conversion would cut at 14.
local function digits(number)
  return string.format('%d', number)
end

-- Calls `command key` with all of `values`, a slice at a time: `unpack` fails on long lists.
local function call_all(command, key, values)
  for first = 1, #values, 1000 do
    call(command, key, unpack(values, first, min(first + 999, #values)))
  end
end

-- The bounds of the sorted-set members that start with `prefix`. What follows a prefix never
-- starts with byte 255.
local function span(prefix)
  return '[' .. prefix, '(' .. prefix .. '\255'
end

local function live_workers()
  return call('ZRANGEBYSCORE', K.workers, now, '+inf')
end
