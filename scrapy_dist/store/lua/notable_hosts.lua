#!lua flags=no-writes
-- Finds the hosts of a partition that stand out, without reading them all. Input: count.
-- Result: names, with repeats: up to `count` that are being fetched, and as many drawn by the
-- length of their queues.
--include crawl
local WORKER_BYTES = 12

local names = {}
for _, permit in ipairs(call('ZRANDMEMBER', K.permits, input.count)) do
  names[#names + 1] = permit:sub(WORKER_BYTES + 3)
end
for _, page in ipairs(call('ZRANDMEMBER', K.queue, input.count)) do
  names[#names + 1] = (struct.unpack('>I2c0', page))
end
return names
