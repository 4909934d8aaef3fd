#!lua flags=allow-oom
-- Has the workers of every crawl that uses the seen-set empty their caches. No input or result.
-- After a repeat they do it again.
--include crawl
--include seen
--include members

local users = seen_users()
if not users then return end
load_seen()
seen_state.forgotten = seen_state.forgotten + 1
save_seen_state()
for workers in pairs(users) do
  -- `ring_all` finds a crawl by these two keys.
  K.workers, K.meta = workers, workers:gsub('workers$', 'meta')
  ring_all()
end
