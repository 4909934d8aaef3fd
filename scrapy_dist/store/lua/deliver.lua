#!lua
-- Adds items or stats to one of the user's keys, for a spread crawl.
-- Keys: that key; beside it the receipts, the stats' rules, and one that never exists, which keeps
-- the script from running while the slot is being moved.
-- Input: worker, and number with items, or with stats and run; or last, to delete the receipt.
-- A repeat changes nothing.
--include script
--include stats
local receipts = KEYS[2]
K.stats, K.stat_rules = KEYS[1], KEYS[3]

if input.last then return call('HDEL', receipts, input.worker) end
local wrong = wrong_type(KEYS[1], input.items and 'list' or 'hash')
if wrong and input.number > 0 then return redis.error_reply('BLOCKED ' .. wrong) end
if input.stats then
  local run = tonumber(call('HGET', receipts, 'run') or 0)
  if input.run < run then return end
  if input.run > run then
    call('UNLINK', K.stats, K.stat_rules, receipts)
    call('HSET', receipts, 'run', digits(input.run))
  end
end

local applied = tonumber(call('HGET', receipts, input.worker) or 0)
if input.number > applied then
  call_all('RPUSH', KEYS[1], input.items or {})
  for _, stat in ipairs(input.stats or {}) do merge_stat(unpack(stat)) end
end
-- Also in a repeat: WAIT covers only a connection that has written.
if input.number > 0 then call('HSET', receipts, input.worker, digits(max(applied, input.number))) end
