#!lua flags=allow-oom
-- Fences a worker in one partition, and takes back a step of what it holds there.
-- Input: run, worker, home's time, and died and solo, which count against the requests that it held.
-- Result: 1 when it holds nothing more. A repeat takes the next step.
--include crawl
--include queue
--include hosts
--include leases

if not crawl or crawl.run ~= input.run then return 1 end
local member = {gone = true, died = input.died, solo = input.solo}
call('HSET', K.members, input.worker, pack(member))
call('HDEL', K.members, input.worker .. ':reply')
local done = reclaim(input.worker, member)
if done then call('ZREM', K.workers, input.worker) end
save_hosts()
save_crawl()
return done and 1 or 0
