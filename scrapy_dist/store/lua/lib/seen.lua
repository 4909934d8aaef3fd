-- The seen-set from run to run.

-- Crawls can share a seen-set. Its field `users` says of each, by its workers' key, whether it
-- persists. A new run empties the set unless another crawl is running or wants it kept.
local function renew_seen()
  local stored = call('HGET', K.seen, 'users')
  local users = stored and unpack_(stored) or {}
  local keep = input.persist and not input.flush
  users[K.workers] = nil
  for workers, persists in pairs(users) do
    keep = keep or persists and not input.flush or call('ZCOUNT', workers, now, '+inf') > 0
  end
  users[K.workers] = input.persist
  if not keep then call('UNLINK', K.seen) end
  call('HSET', K.seen, 'users', pack(users))
end
