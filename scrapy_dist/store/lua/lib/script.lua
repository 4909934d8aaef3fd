-- What every script starts with: its input, the time, and a few helpers.
local call, pack, unpack_ = redis.call, cmsgpack.pack, cmsgpack.unpack
local min, max, floor, ceil = math.min, math.max, math.floor, math.ceil
local input = unpack_(ARGV[1])
-- A partition goes by home's time, since the clocks of a cluster's nodes differ.
local now = input.now
if not now then
  local clock = call('TIME')
  now = clock[1] + clock[2] / 1e6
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

-- Says what is wrong if the key exists with another type.
local function wrong_type(key, expected)
  local type_ = call('TYPE', key).ok
  return type_ ~= 'none' and type_ ~= expected and string.format(
    'the key %s is a %s and must be a %s; rename or delete it', key, type_, expected)
end
