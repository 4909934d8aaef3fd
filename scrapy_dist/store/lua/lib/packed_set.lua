-- A set of 10-byte keys, packed many to a field of one hash. It grows by linear hashing: one
-- field is split at a time, so no insert is slow. `size` is {count, fields}, kept by the caller.
local KEY_SIZE, KEYS_PER_FIELD = 10, 48

local function packed_field(size, key)
  local _, bits = math.frexp(size[2])
  local hash = struct.unpack('>I4', key)
  local field = hash % 2 ^ bits
  if field >= size[2] then field = field - 2 ^ (bits - 1) end
  return digits(field)
end

-- Returns the key's position or nil, its field, and what the field holds.
local function packed_find(name, size, key)
  local field = packed_field(size, key)
  local keys = call('HGET', name, field) or ''
  local at = keys:find(key, 1, true)
  while at and at % KEY_SIZE ~= 1 do
    at = keys:find(key, at + 1, true)
  end
  return at, field, keys
end

local function packed_split(name, size)
  local _, bits = math.frexp(size[2])
  local old, new = size[2] - 2 ^ (bits - 1), size[2]
  local keys = call('HGET', name, digits(old)) or ''
  local stay, move = {}, {}
  for at = 1, #keys, KEY_SIZE do
    local side = struct.unpack('>I4', keys, at) % 2 ^ bits == old and stay or move
    side[#side + 1] = keys:sub(at, at + KEY_SIZE - 1)
  end
  call('HSET', name, digits(new), table.concat(move), digits(old), table.concat(stay))
  size[2] = new + 1
end

-- Returns whether the key is new.
local function packed_add(name, size, key)
  local at, field, keys = packed_find(name, size, key)
  if at then return false end
  call('HSET', name, field, keys .. key)
  size[1] = size[1] + 1
  if size[1] > size[2] * KEYS_PER_FIELD then packed_split(name, size) end
  return true
end
