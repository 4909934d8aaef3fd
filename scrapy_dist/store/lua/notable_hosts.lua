#!lua flags=no-writes
-- Finds the hosts of a partition that stand out, without reading them all. Input: count.
-- Result: names, with repeats: up to `count` that are being fetched, and twice as many drawn by
-- the length of their queues.
--include crawl
local WORKER_BYTES = 12

local names = {}
for _, permit in ipairs(call('ZRANDMEMBER', K.permits, input.count)) do
  names[#names + 1] = permit:sub(WORKER_BYTES + 3)
end
for command, key in pairs({HRANDFIELD = K.pages, ZRANDMEMBER = K.tiers}) do
  for _, prefixed in ipairs(call(command, key, input.count)) do
    names[#names + 1] = (struct.unpack('>I2c0', prefixed))
  end
end
return names
