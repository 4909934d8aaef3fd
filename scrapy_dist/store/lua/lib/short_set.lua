-- DIST_SEEN = "bloom": a set that keeps a key in 4 bytes. A key's first bits choose a page and a
-- bucket in it. Its entry there is the next 31 bits, then a 1, then zeros. Each split of the page
-- spends one of those bits on choosing a half, so old entries are shorter than new ones, and one
-- lookup serves all. The string at `set_key(set)` holds {count, pages, miss rate, whether it is
-- crowded}, and each at `page_key` a page:
--   the number of entries in its tail
--   the tail: each new entry after its bucket's number, so that an insert is one short write
--   where each bucket starts, and where the last one ends
--   the buckets
-- Of n pages the numbers are n to 2n - 1, and the set grows by splitting page n in two.
local function short_sets()
  local BUCKETS, TAIL, KEYS_PER_PAGE = 128, 32, 2048
  local TAIL_END = 1 + 5 * TAIL
  local FRONT = TAIL_END + 2 * (BUCKETS + 1)
  local FRONT_LAST = digits(FRONT - 1)
  local CROWDED = 30000 -- Entries in a page. Only keys that were made to collide get there.
  local MOST_PAGES = 2 ^ 21 -- Beyond that, `locate` has no bits left to choose a bucket with.
  local SWEEP_STEP = 200
  local short, sizes = {}, {}

  local function size_of(set)
    if not sizes[set] then
      local stored = call('GET', set_key(set))
      sizes[set] = stored and unpack_(stored) or {0, 1, 0}
    end
    return sizes[set]
  end

  local function resize(set, keys, pages)
    local size = size_of(set)
    size[1], size[2] = size[1] + keys, size[2] + pages
    call('SET', set_key(set), pack(size))
    return size[1], size[2]
  end

  local function page_key(set, number)
    return string.format('%s:%s:%d', K.seen, set.id, number)
  end

  -- How many of the 2^28 positions a bucket of the page spans.
  local function bucket_width(number)
    local _, level = math.frexp(number)
    return 2 ^ (29 - level) / BUCKETS
  end

  -- Returns the key's page, bucket and entry, and the bucket's width.
  local function locate(set, key)
    -- Not the last two bytes: in a spread crawl they stand for the host.
    local head, middle, rest = struct.unpack('>HHI4', key)
    -- The page that is split next gets twice the keys of the last. Pages of one size would all
    -- be rounded up alike by the allocator, by as much as a quarter.
    local even, pages = head / 2 ^ 16, size_of(set)[2]
    local position = floor((1 + even * (2 + even) / 3) * 2 ^ 12) * 2 ^ 16 + middle
    local width = bucket_width(pages)
    if position / width < pages * BUCKETS then width = width / 2 end
    local bucket = floor(position / width)
    local entry = position % width / width * 2 ^ 32 + 2 * floor(rest / width / 2) + 1
    return page_key(set, floor(bucket / BUCKETS)), bucket % BUCKETS, entry, width
  end

  -- Where `records`, each a `prefix` and an entry, hold one that is a beginning of `entry`.
  local function find_entry(records, prefix, entry)
    local size, start = #prefix + 4, prefix .. string.char(floor(entry / 2 ^ 24))
    local at = find_aligned(records, size, start, 1)
    while at do
      local stored = struct.unpack('>I4', records, at + #prefix)
      if math.abs(entry - stored) < bit.band(stored, -stored) then return at end
      at = find_aligned(records, size, start, at + size)
    end
  end

  local function tail_of(page)
    return page:sub(2, 1 + 5 * (page:byte() or 0))
  end

  -- The bytes of the page that come before the bucket, and those up to its end.
  local function bounds(page, bucket)
    if #page < FRONT then return 0, 0 end
    local from, to = struct.unpack('>HH', page, TAIL_END + 1 + 2 * bucket)
    return FRONT + 4 * from, FRONT + 4 * to
  end

  local function read_buckets(key)
    local page, buckets = call('GET', key) or '', {}
    for bucket = 1, BUCKETS do
      local from, to = bounds(page, bucket - 1)
      buckets[bucket] = page:sub(from + 1, to)
    end
    local tail = tail_of(page)
    for at = 1, #tail, 5 do
      local bucket = tail:byte(at) + 1
      buckets[bucket] = buckets[bucket] .. tail:sub(at + 1, at + 4)
    end
    return buckets
  end

  -- SET allocates what is needed. A string that grows in place would get twice that.
  local function write_buckets(key, buckets)
    local starts = {0}
    for bucket = 1, BUCKETS do starts[bucket + 1] = starts[bucket] + #buckets[bucket] / 4 end
    buckets[0] = struct.pack('>c' .. TAIL_END .. ('H'):rep(BUCKETS + 1), ('\0'):rep(TAIL_END),
      unpack(starts))
    call('SET', key, table.concat(buckets, '', 0, BUCKETS))
    return starts[BUCKETS + 1]
  end

  local function split(set, number)
    local halves = {}
    for _, entries in ipairs(read_buckets(page_key(set, number))) do
      local low, high = {}, {}
      for at = 1, #entries, 4 do
        local entry = struct.unpack('>I4', entries, at)
        local side = entry < 2 ^ 31 and low or high
        side[#side + 1] = struct.pack('>I4', entry % 2 ^ 31 * 2)
      end
      halves[#halves + 1] = table.concat(low)
      halves[#halves + 1] = table.concat(high)
    end
    write_buckets(page_key(set, 2 * number), halves)
    write_buckets(page_key(set, 2 * number + 1), {unpack(halves, BUCKETS + 1)})
    resize(set, 0, 1)
    call('UNLINK', page_key(set, number))
  end

  local function look_up(page, bucket, entry)
    local front = call('GETRANGE', page, '0', FRONT_LAST)
    local from, to = bounds(front, bucket)
    local entries = from < to and call('GETRANGE', page, digits(from), digits(to - 1)) or ''
    local tail = tail_of(front)
    return find_entry(entries, '', entry) or find_entry(tail, string.char(bucket), entry), tail
  end

  function short.has(set, key)
    return (look_up(locate(set, key)))
  end

  function short.add(set, key)
    local page, bucket, entry, width = locate(set, key)
    local found, tail = look_up(page, bucket, entry)
    if found then return false end
    local size, length = size_of(set), #tail / 5 + 1
    call('SETRANGE', page, '0', string.char(length) .. tail .. struct.pack('>BI4', bucket, entry))
    if length == TAIL and write_buckets(page, read_buckets(page)) > CROWDED then size[4] = true end
    -- The share of all keys that match this entry. The skew adds 4%.
    size[3] = size[3] + 1.04 * width / 2 ^ (28 + 31)
    local count, pages = resize(set, 1, 0)
    if count > pages * KEYS_PER_PAGE then split(set, pages) end
    return true
  end

  function short.remove(set, key)
    local page, bucket, entry = locate(set, key)
    local buckets = read_buckets(page)
    local entries = buckets[bucket + 1]
    local at = find_entry(entries, '', entry)
    if not at then return false end
    buckets[bucket + 1] = entries:sub(1, at - 1) .. entries:sub(at + 4)
    write_buckets(page, buckets)
    resize(set, -1, 0)
    return true
  end

  function short.count(set)
    return size_of(set)[1]
  end

  -- Keys that were removed still count.
  function short.miss_rate(set)
    return size_of(set)[3]
  end

  function short.is_full(set)
    local size = size_of(set)
    return size[2] >= MOST_PAGES or size[4]
  end

  -- Deletes some of its keys, and notes in `set` how many. Returns true if none is left.
  function short.sweep(set)
    local pages, keys = size_of(set)[2], {}
    local from = set.swept or 0
    set.swept = min(from + SWEEP_STEP, pages)
    for number = pages + from, pages + set.swept - 1 do keys[#keys + 1] = page_key(set, number) end
    if set.swept == pages then keys[#keys + 1] = set_key(set) end
    call('UNLINK', unpack(keys))
    return set.swept == pages
  end

  return short
end
