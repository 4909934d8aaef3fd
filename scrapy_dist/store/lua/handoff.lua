#!lua flags=allow-oom
-- Gives a pool's parent the next items of its list, and drops those that it is done with. Items
-- of a parent that has gone move to this list. Positions count from the list's first item ever.
-- Input: registry, key, owner, done, cursor, count, last.
-- Result: {the position of the first item, items, how many more are to come}.
-- A repeat drops nothing more, and gives the same items.
--include crawl
local STEP = 500
local LATE_PUSHES = 3600 -- A parent's workers can outlast it, so its empty list is watched this long.

local function is_gone(owner)
  local deadline = tonumber(call('ZSCORE', K.workers, owner) or 0)
  return deadline == 0 or deadline < now and crawl.ended
end

local head, waiting = input.done, 0
local entries = call('HGETALL', input.registry)
for at = 1, #entries, 2 do
  local key, list = entries[at], unpack_(entries[at + 1])
  if key == input.key then
    head = list.head
  elseif is_gone(list.owner) then
    local items = call('LRANGE', key, 0, STEP - 1)
    if #items > 0 then
      call_all('RPUSH', input.key, items)
      call('LTRIM', key, #items, -1)
      list.head, waiting = list.head + #items, waiting + call('LLEN', key)
      call('HSET', input.registry, key, pack(list))
    elseif now - list.at > LATE_PUSHES then
      call('HDEL', input.registry, key)
    end
  end
end

if input.done > head then
  call('LTRIM', input.key, digits(input.done - head), -1)
  head = input.done
end
local length, skip = call('LLEN', input.key), max(input.cursor - head, 0)
if input.last and length == 0 then
  call('HDEL', input.registry, input.key)
else
  call('HSET', input.registry, input.key, pack({owner = input.owner, head = head, at = now}))
end
local items = input.count > 0
  and call('LRANGE', input.key, digits(skip), digits(skip + input.count - 1)) or {}
return {head + skip, items, max(length - skip - #items, 0) + waiting}
