-- Every host's queue, in one sorted set. A member is a page: host, rank, page number, and then
-- bodies in fetch order. Sharing a member spreads its overhead over many requests.
local PAGE_BYTES, NUMBER_BYTES, LAST_NUMBER = 2030, 7, 2 ^ 52 -- a page fits an allocation of 2 KiB

local function host_prefix(host)
  return struct.pack('>I2', #host) .. host
end

-- Lua's `<` would compare by the server's locale.
local function sorts_before(left, right)
  for at = 1, min(#left, #right) do
    local a, b = left:byte(at), right:byte(at)
    if a ~= b then return a < b end
  end
  return false
end

local function queue_write(host, rank, bodies)
  local prefix = host_prefix(host) .. rank
  local lifo = rank:byte(-1) % 2 == 1
  local low, high = span(prefix)
  local edge = lifo and call('ZRANGEBYLEX', K.queue, low, high, 'LIMIT', 0, 1)[1]
    or not lifo and call('ZREVRANGEBYLEX', K.queue, high, low, 'LIMIT', 0, 1)[1]
  if edge and #edge + #bodies[1] > PAGE_BYTES then edge = nil end

  local empty = #prefix + NUMBER_BYTES
  local pages, head, parts, size = {}, nil, {}, empty
  if edge then
    head = edge:sub(1, empty)
    parts, size = {edge:sub(#head + 1)}, #edge
  end
  local function close_page()
    head = head or prefix .. struct.pack('>I7', lifo and LAST_NUMBER - tick() or tick())
    pages[#pages + 1] = '0'
    pages[#pages + 1] = head .. table.concat(parts)
    head, parts, size = nil, {}, empty
  end
  for _, body in ipairs(bodies) do
    if size > empty and size + #body > PAGE_BYTES then close_page() end
    table.insert(parts, lifo and 1 or #parts + 1, pack(body))
    size = size + #body + 3
  end
  close_page()
  call_all('ZADD', K.queue, pages)
  if edge then call('ZREM', K.queue, edge) end
end

-- Hands the host's first `count` bodies to `take(rank, body)`. If `more` remain, returns the
-- priority of the next one.
local function queue_pop(host, count, more, take)
  local prefix = host_prefix(host)
  local low, high = span(prefix)
  while count > 0 or more do
    local page = call('ZRANGEBYLEX', K.queue, low, high, 'LIMIT', 0, 1)[1]
    local priority = priority_at(page, #prefix + 1)
    if count == 0 then return priority end
    local rank = page:sub(#prefix + 1, #prefix + #priority + 1)
    local head_size = #prefix + #rank + NUMBER_BYTES
    local offset, body = head_size, nil
    while count > 0 and offset >= 0 do
      offset, body = cmsgpack.unpack_one(page, offset)
      take(rank, body)
      count = count - 1
    end
    if offset >= 0 then
      call('ZADD', K.queue, '0', page:sub(1, head_size) .. page:sub(offset + 1))
    end
    call('ZREM', K.queue, page)
    if offset >= 0 then return priority end
  end
end
