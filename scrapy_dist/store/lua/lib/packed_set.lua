-- A set of 10-byte keys, packed many to a field of one hash. It grows by linear hashing: one
-- field is split at a time, so no insert is slow. The field `size` holds {count, fields}.
local KEY_SIZE, KEYS_PER_FIELD = 10, 48
local packed_sizes = {}

local function packed_size(name)
  if not packed_sizes[name] then
    local stored = call('HGET', name, 'size')
    packed_sizes[name] = stored and unpack_(stored) or {0, 1}
  end
  return packed_sizes[name]
end

local function packed_field(size, key)
  local _, bits = math.frexp(size[2])
  local hash = struct.unpack('>I4', key)
  local field = hash % 2 ^ bits
  if field >= size[2] then field = field - 2 ^ (bits - 1) end
  return digits(field)
end

-- Where, at `from` or later, one of `records` of `size` bytes begins with `start`.
local function find_aligned(records, size, start, from)
  local at = records:find(start, from, true)
  while at and at % size ~= 1 do
    at = records:find(start, at + 1, true)
  end
  return at
end

-- Returns the key's position or nil, its field, and what the field holds.
local function packed_find(name, key)
  local field = packed_field(packed_size(name), key)
  local keys = call('HGET', name, field) or ''
  return find_aligned(keys, KEY_SIZE, key, 1), field, keys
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
  size[2] = new + 1
  call('HSET', name, digits(new), table.concat(move), digits(old), table.concat(stay),
    'size', pack(size))
end

-- Returns whether the key is new.
local function packed_add(name, key)
  local at, field, keys = packed_find(name, key)
  if at then return false end
  local size = packed_size(name)
  size[1] = size[1] + 1
  call('HSET', name, field, keys .. key, 'size', pack(size))
  if size[1] > size[2] * KEYS_PER_FIELD then packed_split(name, size) end
  return true
end

-- Returns whether the key was there.
local function packed_remove(name, key)
  local at, field, keys = packed_find(name, key)
  if not at then return false end
  local size = packed_size(name)
  size[1] = size[1] - 1
  call('HSET', name, field, keys:sub(1, at - 1) .. keys:sub(at + KEY_SIZE), 'size', pack(size))
  return true
end
