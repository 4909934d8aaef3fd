#!lua
-- Applies one partition's part of a journal, and gives the worker more work from there.
-- Input: run, worker, home's time and terms; step and after, which number the worker's own calls
-- (0 from one that delivers for it); number, with ops or questions; hosts and want, as in Batch.
-- Result: verdicts, grants, the partition's summary, and what home is to hear; or stale.
-- A repeat changes nothing and gets the same reply.
--include crawl
--include seen
--include queue
--include hosts
--include leases
--include members
--include claim
--include stats
--include history
--include ops

if not crawl or crawl.run ~= input.run then return pack({stale = 'lost'}) end
local member = load_member(me) or {step = 0, applied = 0, lease = 0, verdicts = {}}
if member.gone then return pack({stale = 'expelled'}) end
if member.step < input.after then return pack({stale = 'rewound'}) end
if member.step == 0 then call('ZADD', K.workers, '1', me) end
if input.step > 0 and input.step <= member.step then
  call('HSET', K.meta, 'format', FORMAT) -- WAIT covers only a connection that has written
  return call('HGET', K.members, me .. ':reply')
end

local tick_before = crawl.tick
crawl.leader = input.leads and me or nil
if (input.number or 0) > member.applied then
  member.applied = input.number
  crawl.cookie_version = max(crawl.cookie_version, input.cookies)
  if input.questions then
    for _, question in ipairs(input.questions) do ask(unpack(question)) end
    -- Whoever delivers the rest of the journal must get the same answers.
    member.verdicts = verdicts
  else
    apply_ops()
  end
end

local unmet, cut_short = 0, false
if input.step > 0 and not input.questions then
  input.hosts = input.hosts or {}
  read_reports()
  if crawl.delayed > 0 then release_due() end
  rivals, rival_count = input.rivals, #input.rivals
  local leases = {}
  unmet, cut_short = claim(member, leases, input.want or 0)
  call_all('HSET', K.held, leases)
end
member.step = max(member.step, input.step)
save_hosts()

local summary, has_offer = save_crawl()
local packed = pack({
  verdicts = input.questions and member.verdicts or verdicts, grants = grants, unmet = unmet,
  summary = summary, more = unfinished or cut_short, left_some = left_some,
  cookies = crawl.cookie_version, still_parked = still_parked or false,
  moved = crawl.tick ~= tick_before, offered = offered and has_offer,
})
call('HSET', K.members, me, pack(member))
if input.step > 0 then call('HSET', K.members, me .. ':reply', packed) end
return packed
