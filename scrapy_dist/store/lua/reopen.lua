#!lua
-- Deals with the items that a pool's parent has left behind, before another parent joins.
-- Input: registry; takes_items, whether the new parent runs pipelines; flush.
-- Result: {outcome, the reason for which the run had ended}.
--   open       join as usual
--   left       items are waiting for a parent that takes them
--   wait       the run's workers are still closing; call again
--   reopened   the run had ended: join, take the items, and end it again
-- A repeat gives the same result.
--include crawl

local lists, left = call('HKEYS', input.registry), 0
for _, key in ipairs(lists) do left = left + call('LLEN', key) end
if not crawl or left == 0 then return {'open', ''} end
if #live_workers() > 0 then return {crawl.ended and 'wait' or 'open', ''} end
if input.flush then
  -- They are unfinished work, like the queue, and the new run makes them again.
  call('UNLINK', input.registry, unpack(lists))
  return {'open', ''}
end
if not input.takes_items then return {'left', ''} end
if crawl.ended then
  -- A crawl that waits for seeds simply goes on.
  crawl.reopened = crawl.ended ~= 'shutdown' and {crawl.run, crawl.ended} or nil
  crawl.ended = nil
  save_crawl()
end
local reopened = crawl.reopened and crawl.reopened[1] == crawl.run
return reopened and {'reopened', crawl.reopened[2]} or {'open', ''}
