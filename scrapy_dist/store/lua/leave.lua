#!lua flags=allow-oom
-- Applies a worker's last batch and takes back what it holds.
-- Input: messages.Batch. Result: the time, and messages.Reply.
-- A repeat changes nothing and is told that the worker is unknown.
--include crawl
--include seen
--include queue
--include hosts
--include leases
--include members
--include claim
--include seeds
--include stats
--include history
--include ops
--include home_ops
--include batch

if outdated and input.leave == 'empty' and #live_workers() == 1 then
  return answer({blocked = 'look again', epoch = crawl.tick})
end
local member, refusal = admit()
if not member then return refusal end
apply_ops()
read_reports()
member.busy, member.buried = false, true
expel(me, member, false)
reap()
save_hosts()
if #live_workers() > 0 then
  judge_idleness(member)
elseif input.leave == 'empty' then
  crawl.start_done = crawl.start_done or member.passive
  if nothing_left() then end_run('shutdown') end
end
save_crawl()
return answer({ended = crawl.ended, failed = crawl.failed, failed_dropped = crawl.failed_dropped})
