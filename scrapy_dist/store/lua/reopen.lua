#!lua
-- Opens an ended run again if a pool's parent has left items of it behind. Input: registry.
-- Result: {outcome, the reason for which the run had ended}.
--   open       join as usual
--   wait       the run's workers are still closing; call again
--   reopened   join, take the items, and end the run again
-- A repeat gives the same result.
--include crawl

local left = 0
for _, key in ipairs(call('HKEYS', input.registry)) do left = left + call('LLEN', key) end
if not crawl or left == 0 then return {'open', ''} end
if #live_workers() > 0 then return {crawl.ended and 'wait' or 'open', ''} end
if crawl.ended then
  -- A crawl that waits for seeds simply goes on.
  crawl.reopened = crawl.ended ~= 'shutdown' and {crawl.run, crawl.ended} or nil
  crawl.ended = nil
  save_crawl()
end
local reopened = crawl.reopened and crawl.reopened[1] == crawl.run
return reopened and {'reopened', crawl.reopened[2]} or {'open', ''}
