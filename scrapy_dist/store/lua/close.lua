#!lua flags=allow-oom
-- Shuts workers out of a crawl that is about to be deleted or replaced. Its `meta` is the last key
-- to go, so an interrupted deletion leaves a crawl that says so. Input: closed, the word for it;
-- and only_new. Result: 'done', or why not: 'workers', 'exists'. A repeat changes nothing.
--include script

if call('ZCOUNT', K.workers, now, '+inf') > 0 then return 'workers' end
if input.only_new and call('EXISTS', K.meta) == 1 then return 'exists' end
call('HSET', K.meta, 'format', input.closed)
-- Other crawls that share its seen-set no longer keep that for its sake.
local stored = call('HGET', K.seen, 'users')
if stored then
  local users = unpack_(stored)
  users[K.workers] = nil
  call('HSET', K.seen, 'users', pack(users))
end
return 'done'
