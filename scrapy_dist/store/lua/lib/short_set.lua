-- DIST_SEEN = "bloom": a set that keeps `set.bits` bits of each key in 4 bytes. The top bits are
-- not stored, as they choose a page and a bucket in it. The string at `set_key(set)` holds
-- {count, pages, whether it is crowded}, and each at `page_key` a page:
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
  local SWEEP_STEP = 200
  local short, sizes = {}, {}

  local function size_of(set)
    if not sizes[set] then
      local stored = call('GET', set_key(set))
      -- No bucket may span more than the 32 bits that are stored.
      sizes[set] = stored and unpack_(stored) or {0, 2 ^ (set.bits - 32) / BUCKETS}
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

  -- A position is a key without its last 24 bits. Returns how many a bucket of the page spans.
  local function bucket_width(set, number)
    local _, level = math.frexp(number)
    return 2 ^ (set.bits - 23 - level) / BUCKETS
  end

  -- Returns the key's page, bucket and entry.
  local function locate(set, key)
    local pages, even = size_of(set)[2], struct.unpack('>I4', key) / 2 ^ 32
    -- The page that is split next gets twice the keys of the last. Pages of one size would all
    -- be rounded up alike by the allocator, by as much as a quarter.
    local skewed = even * (2 + even) / 3
    local position = floor((1 + skewed) * 2 ^ (set.bits - 32)) * 256 + key:byte(5)
    local bucket = position / bucket_width(set, pages)
    bucket = floor(bucket < pages * BUCKETS and 2 * bucket or bucket)
    return page_key(set, floor(bucket / BUCKETS)), bucket % BUCKETS, key:sub(5, 8)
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
    local width, halves = bucket_width(set, number), {}
    for _, entries in ipairs(read_buckets(page_key(set, number))) do
      local low, high = {}, {}
      for at = 1, #entries, 4 do
        local side = entries:byte(at) % width < width / 2 and low or high
        side[#side + 1] = entries:sub(at, at + 3)
      end
      halves[#halves + 1] = table.concat(low)
      halves[#halves + 1] = table.concat(high)
    end
    write_buckets(page_key(set, 2 * number), halves)
    write_buckets(page_key(set, 2 * number + 1), {unpack(halves, BUCKETS + 1)})
    resize(set, 0, 1)
    call('UNLINK', page_key(set, number))
  end

  -- For a key that is not there, also returns its page and the tail with it.
  function short.has(set, key)
    local page, bucket, entry = locate(set, key)
    local front = call('GETRANGE', page, '0', FRONT_LAST)
    local tail, record = tail_of(front), string.char(bucket) .. entry
    local from, to = bounds(front, bucket)
    local entries = from < to and call('GETRANGE', page, digits(from), digits(to - 1)) or ''
    return find_aligned(entries, entry) or find_aligned(tail, record), page, tail, record
  end

  function short.add(set, key)
    local found, page, tail, record = short.has(set, key)
    if found then return false end
    call('SETRANGE', page, '0', string.char(#tail / 5 + 1) .. tail .. record)
    if #tail / 5 + 1 == TAIL and write_buckets(page, read_buckets(page)) > CROWDED then
      size_of(set)[3] = true
    end
    local count, pages = resize(set, 1, 0)
    if count > pages * KEYS_PER_PAGE then split(set, pages) end
    return true
  end

  function short.remove(set, key)
    local page, bucket, entry = locate(set, key)
    local buckets = read_buckets(page)
    local entries = buckets[bucket + 1]
    local at = find_aligned(entries, entry)
    if not at then return false end
    buckets[bucket + 1] = entries:sub(1, at - 1) .. entries:sub(at + 4)
    write_buckets(page, buckets)
    resize(set, -1, 0)
    return true
  end

  function short.count(set)
    return size_of(set)[1]
  end

  -- The skew makes keys collide a little more often than even ones would.
  function short.miss_rate(set)
    return 1.04 * size_of(set)[1] / 2 ^ set.bits
  end

  -- A full set errs once in 8 million times.
  function short.is_full(set)
    local size = size_of(set)
    return size[1] >= 2 ^ (set.bits - 23) or size[3]
  end

  -- Room for 16 times as many. With more, its empty pages would cost too much for each key so far.
  function short.bits_after(count)
    local _, level = math.frexp(count)
    return max(44, level - 1 + 23 + 4)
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
