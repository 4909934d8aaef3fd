-- The seen-set with DIST_SEEN = "bloom" or a TTL: a list of sets, each under keys of its own. Only
-- the newest takes keys, and a set expires as a whole. `state` is described in seen.lua; a segment
-- is {id, opened, last}, with the times of its first and last key, and `short` if it is that kind.
local function open_segments(state, save)
  local SEGMENTS_PER_TTL = 4
  local segments, short = state.segments, short_sets()
  local packed = {
    has = function(set, key) return packed_find(set_key(set), key) end,
    add = function(set, key) return packed_add(set_key(set), key) end,
    remove = function(set, key) return packed_remove(set_key(set), key) end,
    count = function(set) return packed_size(set_key(set))[1] end,
    miss_rate = function() return 0 end,
    is_full = function() return false end,
    sweep = function(set) return call('UNLINK', set_key(set)) end,
  }
  local kind, seen = state.kind == 'bloom' and short or packed, {}

  while state.ttl > 0 and segments[1] and now >= segments[1].last + state.ttl do
    table.insert(state.trash, table.remove(segments, 1))
  end

  local function takes_keys(segment)
    return segment and not kind.is_full(segment)
      and (state.ttl == 0 or now < segment.opened + state.ttl / SEGMENTS_PER_TTL)
  end

  local function begin_segment()
    -- By the time, so that no id comes again after a reset.
    state.serial = max(floor(now * 1000), (state.serial or 0) + 1)
    segments[#segments + 1] = {
      id = string.format('%x', state.serial), opened = now, last = 0,
      short = kind == short or nil,
    }
    return segments[#segments]
  end

  local function found_up_to(newest, key)
    for at = newest, 1, -1 do
      if kind.has(segments[at], key) then return true end
    end
    return false
  end

  function seen.has(key)
    return found_up_to(#segments, key)
  end

  function seen.add(key)
    local newest = takes_keys(segments[#segments]) and segments[#segments]
    if found_up_to(#segments - (newest and 1 or 0), key) then return false end
    newest = newest or begin_segment()
    if not kind.add(newest, key) then return false end
    if newest.last < now then
      newest.last = now
      save()
    end
    return true
  end

  function seen.remove(key)
    local found = false
    for _, segment in ipairs(segments) do found = kind.remove(segment, key) or found end
    return found
  end

  function seen.measure()
    local count, miss_rate = 0, 0
    for _, segment in ipairs(segments) do
      count, miss_rate = count + kind.count(segment), miss_rate + kind.miss_rate(segment)
    end
    return count, miss_rate
  end

  -- The trash may be of the other kind, from an earlier run.
  function seen.sweep()
    local oldest = state.trash[1]
    if (oldest.short and short or packed).sweep(oldest) then table.remove(state.trash, 1) end
    save()
  end

  return seen
end
