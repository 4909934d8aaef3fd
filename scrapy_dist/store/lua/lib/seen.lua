-- The seen-set. By default it is the packed set at K.seen. That hash also has the fields `users`,
-- `inherited` and, unless all is as in `new_seen_state`, `state`:
--   kind, ttl   DIST_SEEN and DIST_SEEN_TTL, 0 for none
--   segments    where the keys are instead, unless both have their defaults
--   trash       segments whose keys are yet to be deleted
--   forgotten   how often `scrapy dist forget` was used: workers' caches must follow
--include packed_set

local function set_key(segment)
  return K.seen .. ':' .. segment.id
end

--include short_set
--include segments
local seen_state, seen_segments

local function new_seen_state(kind, ttl, trash)
  return {kind = kind, ttl = ttl, segments = {}, trash = trash, forgotten = 0}
end

local function save_seen_state()
  call('HSET', K.seen, 'state', pack(seen_state))
end

-- Returns the segments, if the keys are there.
local function load_seen()
  if not seen_state then
    local stored = call('HGET', K.seen, 'state')
    seen_state = stored and unpack_(stored) or new_seen_state('exact', 0, {})
    seen_segments = (seen_state.kind ~= 'exact' or seen_state.ttl > 0)
      and open_segments(seen_state, save_seen_state)
  end
  return seen_segments
end

local function seen_has(key)
  if load_seen() then return seen_segments.has(key) end
  return packed_find(K.seen, key) ~= nil
end

-- Whether a request is in the seen-set. If not, it can `add` it. After a migration its fingerprint
-- goes on with the keys that scrapy-redis would have given it, which are only looked up.
local function was_seen(fingerprint, add)
  for at = KEY_SIZE + 1, #fingerprint, KEY_SIZE do
    if seen_has(fingerprint:sub(at, at + KEY_SIZE - 1)) then return true end
  end
  local key = fingerprint:sub(1, KEY_SIZE)
  if not add then return seen_has(key) end
  if load_seen() then return not seen_segments.add(key) end
  return not packed_add(K.seen, key)
end

-- Returns the number of keys, and the chance that a new one is taken for one of them.
local function measure_seen()
  if load_seen() then return seen_segments.measure() end
  return packed_size(K.seen)[1], 0
end

-- Deletes a part of what has expired, or is left of an earlier run. True if there is more.
local function sweep_seen()
  local segments = load_seen()
  if not seen_state.trash[1] then return false end
  segments = segments or open_segments(seen_state, save_seen_state)
  segments.sweep()
  return seen_state.trash[1] ~= nil
end

-- Crawls can share a seen-set. Its field `users` says of each, by its workers' key, whether it
-- persists.
local function seen_users()
  local stored = call('HGET', K.seen, 'users')
  return stored and unpack_(stored)
end

-- A new run empties the set unless another crawl is running or wants it kept.
local function new_run_keeps_seen()
  local keep = input.persist and not input.flush
  for workers, persists in pairs(seen_users() or {}) do
    keep = keep or workers ~= K.workers
      and (persists and not input.flush or call('ZCOUNT', workers, now, '+inf') > 0)
  end
  return keep and call('EXISTS', K.seen) == 1
end

-- The set's own settings, if it is to be kept and the applicant's are others.
local function seen_conflict(starts_run)
  if starts_run and not new_run_keeps_seen() then return nil end
  load_seen()
  if seen_state.kind == input.seen and seen_state.ttl == input.seen_ttl then return nil end
  return string.format('%s %.17g', seen_state.kind, seen_state.ttl)
end

local function renew_seen()
  local users = seen_users() or {}
  if not new_run_keeps_seen() then
    load_seen()
    local old = seen_state
    for _, segment in ipairs(old.segments) do table.insert(old.trash, segment) end
    call('UNLINK', K.seen)
    seen_state = new_seen_state(input.seen, input.seen_ttl, old.trash)
    seen_state.serial = old.serial
    if input.seen ~= 'exact' or input.seen_ttl > 0 or old.trash[1] then save_seen_state() end
    seen_state, seen_segments = nil, nil
  end
  users[K.workers] = input.persist
  call('HSET', K.seen, 'users', pack(users))
end
