#!lua flags=allow-oom
-- Renews a worker's leases. Input: run, worker, timeout, and the last epoch that it saw.
-- Result: 1 if there is news that calls for an exchange. A repeat only renews them again.
--include crawl

if not crawl or crawl.run ~= input.run then return 1 end
-- A worker that was expelled scores 0, and must not come back to life.
if tonumber(call('ZSCORE', K.workers, input.worker) or 0) == 0 then return 1 end
call('ZADD', K.workers, now + input.timeout, input.worker)
call('HSET', K.meta, 'heard', pack(heard))
local news = crawl.tick ~= input.epoch or call('ZCOUNT', K.workers, '-inf', now) > 0
return news and 1 or 0
