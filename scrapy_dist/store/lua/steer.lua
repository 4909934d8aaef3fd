#!lua flags=allow-oom
-- Gives the operator's order to the run, at its home. Input: order, one of
--   pause, resume   no request is handed out meanwhile, and the run cannot end
--   stop            every worker leaves, and the next one to start resumes the run
--   notify          a host has changed
-- Result: 'done', 'same' if it was so already, or why not: 'new', 'ended', 'no_workers'.
-- A repeat changes nothing.
--include crawl
--include members

if not crawl then return 'new' end
if crawl.ended then return 'ended' end
if input.order == 'pause' then
  if crawl.paused then return 'same' end
  crawl.paused = now
elseif input.order == 'resume' then
  if not crawl.paused then return 'same' end
  -- CLOSESPIDER_TIMEOUT does not count the pause.
  crawl.opened, crawl.paused = crawl.opened + now - max(crawl.paused, crawl.opened), nil
elseif input.order == 'stop' then
  local any = false -- A passive worker has a scheduler of its own, and takes no orders.
  for _, worker in ipairs(live_workers()) do any = any or not load_member(worker).passive end
  if not any then return 'no_workers' end
  crawl.stopped = now
end
-- Workers then report each host that they have in stock, and are told how it stands.
crawl.limits_version = crawl.limits_version + 1
crawl.idle_since = nil
tick()
save_crawl()
ring_all()
return 'done'
