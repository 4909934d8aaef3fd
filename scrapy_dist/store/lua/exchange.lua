#!lua
-- Applies a worker's batch and gives it more work.
-- Input: messages.Batch. Result: the time, and messages.Reply.
-- A repeat changes nothing and gets the same reply.
--include crawl
--include packed_set
--include queue
--include hosts
--include leases
--include members
--include claim
--include seeds
--include stats
--include history
--include ops
--include batch
local COOKIE_STEP = 500

local member, refusal = admit()
if not member then return refusal end
member.busy, member.vote, member.solo = input.busy, input.vote, input.solo
member.limited_by = input.limited_by
call('ZADD', K.workers, now + input.timeout, me)
if input.can_lead and not crawl.leader then crawl.leader = me end

apply_ops()
read_reports()
local reply = {verdicts = verdicts, more = reap() or unfinished}
if input.can_lead and not crawl.leader then crawl.leader = me end

reply.cookie_cursor = crawl.cookie_version
if input.cookie_cursor >= 0 and input.cookie_cursor < crawl.cookie_version then
  local log = call('ZRANGEBYSCORE', K.cookie_log, '(' .. digits(input.cookie_cursor), '+inf',
    'WITHSCORES', 'LIMIT', 0, COOKIE_STEP)
  reply.cookies = {}
  for at = 1, #log, 2 do
    table.insert(reply.cookies, {log[at], call('HGET', K.cookies, log[at])})
  end
  reply.cookie_cursor = tonumber(log[#log])
end
-- A request must not reach a worker before the cookies that came with its parent.
local behind = reply.cookie_cursor < crawl.cookie_version
local serving = not (crawl.ended or crawl.paused or crawl.stopped or behind)
reply.more = reply.more or behind

local leases, want = {}, serving and input.want or 0
if crawl.delayed > 0 then release_due() end
find_rivals()
local unmet = claim(member, leases, want)
if input.want_seeds > 0 then
  if serving then draw_seeds(member, leases, reply) else reply.seeds_left = true end
end
call_all('HSET', K.held, leases)
save_hosts()

reply.hungry = unmet > 0
if not reply.hungry then
  if was_hungry then call('ZREM', K.hungry, me) end
elseif unmet < want or not was_hungry then
  call('ZADD', K.hungry, now, me)
end
if reply.hungry then reply.retry_at = next_chance() end
ring_rivals()
judge_idleness(member)

reply.grants, reply.epoch, reply.ended = grants, crawl.tick, crawl.ended
reply.paused, reply.stopped = crawl.paused and true, crawl.stopped and true
reply.idle_for = crawl.idle_since and now - crawl.idle_since
reply.age, reply.queued, reply.tallies = now - crawl.opened, crawl.queued, crawl.tallies
reply.workers, reply.limits_version = call('ZCARD', K.workers), crawl.limits_version
reply.leader, reply.start_done = crawl.leader == me, crawl.start_done
reply.start_position, reply.start_digest = crawl.start_position, crawl.start_digest
reply.failed, reply.failed_dropped = crawl.failed, crawl.failed_dropped

local packed = pack(reply)
call('HSET', K.members, me, pack(member), me .. ':reply', packed)
save_crawl()
return {pack(now), packed}
