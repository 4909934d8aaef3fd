#!lua
-- Adds a fingerprint to the seen-set, for the dupefilter under another scheduler.
-- Input: fingerprint, and the worker and number of the call. Result: 1 if it was there.
-- A repeat gives the same result.
--include crawl
--include seen

if not crawl then return redis.error_reply('ERR the crawl is gone from Redis') end
local field = input.worker .. ':seen'
local last = call('HGET', K.members, field)
last = last and unpack_(last)
if last and last[1] == input.number then return last[2] end
local seen = was_seen(input.fingerprint, true) and 1 or 0
call('HSET', K.members, field, pack({input.number, seen}))
return seen
