#!lua flags=allow-oom
-- Sets seeds aside for a spread crawl's home, once the last parcel has arrived there.
-- Keys: the seed key; beside it the parcel, and one that never exists (see deliver.lua).
-- Input: seed_type, count, and the number of the last parcel delivered.
-- Result: {the seed key's type, the parcel's number, its packed seeds or ''}.
-- A repeat gives the same parcel.
--include script
--include seeds
local key, parcel = KEYS[1], KEYS[2]

local stored = call('HMGET', parcel, 'number', 'seeds')
local number, seeds = tonumber(stored[1] or 0), stored[2]
if seeds and number <= input.delivered then
  call('HDEL', parcel, 'seeds')
  seeds = false
end
if not seeds and input.count > 0 and call('TYPE', key).ok == input.seed_type then
  local popped = {}
  for at, seed in ipairs(pop_seeds(key, input.count)) do popped[at] = seed[1] end
  -- By the clock, so that the numbers go on rising if this key is deleted.
  number, seeds = max(number + 1, floor(now * 1000)), pack(popped)
end
if seeds then call('HSET', parcel, 'number', digits(number), 'seeds', seeds) end
return {call('TYPE', key).ok, number, seeds or ''}
