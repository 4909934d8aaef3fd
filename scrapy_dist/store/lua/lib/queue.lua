-- Every host's queue. A host's requests of one rank are a tier: the rank, the numbers of its first
-- and last page, and the bodies at its front. The rest is in those pages, each in fetch order.
--   queue   each host's best tier
--   tiers   its other tiers, behind the host's prefix, so that they sort by rank
--   pages   by host, rank and number; they spread a field's overhead over many requests
-- Pages are found by name and never searched for, so a queue's length costs nothing.
local PAGE_BYTES = 2020 -- with a tier's head, it fits an allocation of 2 KiB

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

local function new_tier(rank)
  return {rank = rank, first = 1, last = 0, front = ''}
end

local function unpack_tier(text)
  local rank = text:sub(1, #priority_at(text, 1) + 1)
  local offset, first, last = cmsgpack.unpack_limit(text, 2, #rank)
  return {rank = rank, first = first, last = last, front = offset < 0 and '' or text:sub(offset + 1)}
end

local function pack_tier(tier)
  return tier.rank .. pack(tier.first, tier.last) .. tier.front
end

local function is_lifo(tier)
  return tier.rank:byte(-1) % 2 == 1
end

local function page_field(host, tier, number)
  return host_prefix(host) .. tier.rank .. digits(number)
end

local function shelve_tier(host, text)
  call('ZADD', K.tiers, '0', host_prefix(host) .. text)
  crawl.tiers = crawl.tiers + 1
end

-- Takes the host's best tier whose rank starts with `rank` out of `tiers`, if it has one.
local function unshelve_tier(host, rank)
  local prefix = host_prefix(host)
  local low, high = span(prefix .. rank)
  local member = call('ZRANGEBYLEX', K.tiers, low, high, 'LIMIT', '0', '1')[1]
  if not member then return nil end
  call('ZREM', K.tiers, member)
  crawl.tiers = crawl.tiers - 1
  return unpack_tier(member:sub(#prefix + 1))
end

-- Adds bodies to `page`, and to as many new pages as they need. Returns all of those.
local function fill_pages(page, bodies, lifo)
  local pages, parts, size = {}, {page}, #page
  for _, body in ipairs(bodies) do
    local part = pack(body)
    if size > 0 and size + #part > PAGE_BYTES then
      pages[#pages + 1], parts, size = table.concat(parts), {}, 0
    end
    table.insert(parts, lifo and 1 or #parts + 1, part)
    size = size + #part
  end
  pages[#pages + 1] = table.concat(parts)
  return pages
end

local function extend_tier(host, tier, bodies)
  local lifo, pages = is_lifo(tier), nil
  if lifo or tier.last < tier.first then
    pages = fill_pages(tier.front, bodies, lifo)
    tier.front = table.remove(pages, lifo and #pages or 1)
  else
    pages = fill_pages(call('HGET', K.pages, page_field(host, tier, tier.last)), bodies, lifo)
    tier.last = tier.last - 1
  end
  for _, page in ipairs(pages) do
    tier.last = tier.last + 1
    crawl.pages = crawl.pages + call('HSET', K.pages, page_field(host, tier, tier.last), page)
  end
end

local function queue_write(host, rank, bodies)
  local best = call('HGET', K.queue, host)
  if best and sorts_before(best:sub(1, #rank), rank) then
    local tier = unshelve_tier(host, rank) or new_tier(rank)
    extend_tier(host, tier, bodies)
    return shelve_tier(host, pack_tier(tier))
  end
  local is_best = best and best:sub(1, #rank) == rank
  if best and not is_best then shelve_tier(host, best) end
  local tier = is_best and unpack_tier(best) or new_tier(rank)
  extend_tier(host, tier, bodies)
  call('HSET', K.queue, host, pack_tier(tier))
end

local function turn_page(host, tier)
  local lifo = is_lifo(tier)
  local field = page_field(host, tier, lifo and tier.last or tier.first)
  if lifo then tier.last = tier.last - 1 else tier.first = tier.first + 1 end
  tier.front = call('HGET', K.pages, field)
  crawl.pages = crawl.pages - call('HDEL', K.pages, field)
end

-- Hands the host's first `count` bodies to `take(rank, body)`. If `more` remain, returns the
-- priority of the next one.
local function queue_pop(host, count, more, take)
  local tier = unpack_tier(call('HGET', K.queue, host))
  while count > 0 do
    if tier.front == '' then turn_page(host, tier) end
    local offset, body = 0, nil
    while count > 0 and offset >= 0 do
      offset, body = cmsgpack.unpack_one(tier.front, offset)
      take(tier.rank, body)
      count = count - 1
    end
    tier.front = offset < 0 and '' or tier.front:sub(offset + 1)
    if tier.front == '' and tier.last < tier.first and (count > 0 or more) then
      tier = unshelve_tier(host, '')
    end
  end
  if not more then
    call('HDEL', K.queue, host)
    return nil
  end
  call('HSET', K.queue, host, pack_tier(tier))
  return tier.rank:sub(1, -2)
end
