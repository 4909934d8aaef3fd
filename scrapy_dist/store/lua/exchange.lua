#!lua
-- Applies a worker's batch and gives it more work.
-- Input: messages.Batch. Result: the time, and messages.Reply.
-- A repeat changes nothing and gets the same reply.
-- The home of a spread crawl gives out seeds alone. There the input has `spread`: the batch's
-- journal, and news from the partitions.
--   moved, offered   the last exchange changed work there; it left some for others
--   want, unmet      what it asked for, and did not get
--   looked_at, quiet the epoch before the worker looked at them all; whether they were empty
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
--include cookies

local member, refusal = admit()
if not member then return refusal end
member.busy, member.vote, member.solo = input.busy, input.vote, input.solo
member.limited_by = input.limited_by
call('ZADD', K.workers, now + input.timeout, me)
if input.can_lead and not crawl.leader then crawl.leader = me end

apply_ops()
read_reports()
local reply = {verdicts = verdicts, more = reap() or unfinished, still_parked = still_parked}
if input.can_lead and not crawl.leader then crawl.leader = me end

reply.cookie_cursor = crawl.cookie_version
if input.cookie_cursor >= 0 and input.cookie_cursor < crawl.cookie_version then
  reply.cookies, reply.cookie_cursor = read_cookies(input.cookie_cursor)
end
-- A request must not reach a worker before the cookies that came with its parent.
local behind = reply.cookie_cursor < crawl.cookie_version
local serving = not (crawl.ended or crawl.paused or crawl.stopped or behind)
reply.more = reply.more or behind

local leases, want = {}, serving and input.want or 0
local unmet, seeds_wanted = 0, 0
find_rivals()
if spread then
  want, unmet, offered = spread.want, spread.unmet or 0, spread.offered
  reply.seeds_left = seeds_waiting()
else
  if crawl.delayed > 0 then release_due() end
  local cut_short
  unmet, cut_short = claim(member, leases, want)
  reply.more = reply.more or cut_short
end
if input.want_seeds > 0 then
  if serving then seeds_wanted = draw_seeds(member, leases, reply) else reply.seeds_left = true end
end
call_all('HSET', K.held, leases)
save_hosts()

reply.hungry, reply.others_wait = unmet > 0, rival_count > 0
if not reply.hungry then
  if was_hungry then call('ZREM', K.hungry, me) end
elseif unmet < want or not was_hungry then
  call('ZADD', K.hungry, now, me)
end
if reply.hungry then reply.retry_at = next_chance() end
ring_rivals()
local is_idle = judge_idleness(member)

reply.grants, reply.epoch, reply.ended = grants, crawl.tick, crawl.ended
reply.paused, reply.stopped = crawl.paused and true, crawl.stopped and true
reply.idle_for = is_idle and now - crawl.idle_since or nil
reply.age, reply.queued, reply.tallies = now - crawl.opened, crawl.queued, crawl.tallies
reply.workers, reply.limits_version = call('ZCARD', K.workers), crawl.limits_version
reply.leader, reply.start_done = crawl.leader == me, crawl.start_done
reply.start_position, reply.start_digest = crawl.start_position, crawl.start_digest
reply.failed, reply.failed_dropped = crawl.failed, crawl.failed_dropped
if spread then
  reply.spread = {
    serving = serving, rivals = rivals, cookies = crawl.cookie_version, will = will,
    seeds_wanted = seeds_wanted, outdated = outdated,
  }
  member.leads, crawl.opening = reply.leader, nil
  call('HSET', K.members, me .. ':journal', spread.journal)
end
reply.forgotten = seen_state.forgotten

local packed = pack(reply)
call('HSET', K.members, me, pack(member), me .. ':reply', packed)
save_crawl()
return {pack(now), packed}
