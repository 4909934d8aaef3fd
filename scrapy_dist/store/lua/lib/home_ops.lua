-- The further changes that the home of a spread crawl takes.
ops.ring = ring_all

-- Its last journal is delivered, and the partitions have taken back what it held.
function ops.buried(worker)
  local member = load_member(worker)
  if not member or member.buried then return end
  member.buried = true
  call('HSET', K.members, worker, pack(member))
  tick()
  ring_all()
end

-- A partition knows this worker. If home does not, home has gone back to before it joined.
function ops.adopt(worker)
  if not load_member(worker) then expel(worker, new_member({}), true) end
end

-- Seeds from one of the user's keys. Home's only seed key is its inbox.
function ops.parcel(source, number, seeds)
  local field = 'parcel:' .. source
  if number <= tonumber(call('HGET', K.meta, field) or 0) then return end
  call_all('RPUSH', KEYS[FIRST_SEED_KEY], unpack_(seeds))
  call('HSET', K.meta, field, digits(number))
  tick()
end
