#!lua flags=no-writes
-- Reads the history of the current run. Input: last, how many of the newest samples; 0 for all.
-- Result: {now, when the run was last started or resumed, whether it goes on, packed samples},
-- or an empty table. The samples are in no order, and some come twice.
--include crawl
--include history

local recent, whole = history_keys()
local samples = call('LRANGE', recent, 0 - input.last, -1)
if not crawl or not samples[1] or unpack_(samples[1])[5] ~= crawl.run then return pack({}) end
for _, sample in ipairs(input.last == 0 and call('LRANGE', whole, 0, -1) or {}) do
  samples[#samples + 1] = sample
end
return pack({now, crawl.opened, not crawl.ended and #live_workers() > 0, samples})
