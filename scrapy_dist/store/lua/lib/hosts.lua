-- Host records. A host is in `ready` while it can be claimed, in `resting` while only time holds
-- it back, and in neither while it waits for a permit or its turn to come back.
--   count, top   queued requests, and the best priority among them
--   holders      permits by worker
--   turn         the one worker that may start downloads on a host with a delay
--   next_at      no download may start before this
--   delay        a delay learned while crawling; it is kept until `forget_at`
--   rest         until when the site itself has asked for a rest
--   paused       by the operator, whose `limit` may also replace its concurrency and delay
--   place, due   its member in `ready`, its score in `resting`
local hosts, host_names, incoming = {}, {}, {}
local offered = false -- whether this call made work available to others

local function load_host(name)
  local host = hosts[name]
  if not host then
    local stored = call('HGET', K.hosts, name)
    host = stored and unpack_(stored) or {count = 0, holders = {}, next_at = 0}
    hosts[name], host_names[#host_names + 1] = host, name
  end
  return host
end

local function host_limits(name, host)
  local limits = crawl.limits
  local own = limits.by_host and call('HGET', K.limits, name)
  if own then limits = unpack_(own) end
  local set = host.limit
  return set and set.concurrency or limits.concurrency,
    crawl.limits.fleet and (set and set.delay or host.delay or limits.delay) or 0
end

local function permits_out(host)
  local total = 0
  for _, permits in pairs(host.holders) do total = total + permits end
  return total
end

local function set_permits(name, host, worker, permits)
  local had = host.holders[worker]
  if permits > 0 and not had then call('ZADD', K.permits, '0', worker .. host_prefix(name)) end
  if permits == 0 and had then call('ZREM', K.permits, worker .. host_prefix(name)) end
  if permits < (had or 0) then offered = true end
  host.holders[worker] = permits > 0 and permits or nil
  if permits == 0 and host.turn == worker then host.turn = nil end
end

local function enqueue(name, rank, body)
  local host = load_host(name)
  local priority = rank:sub(1, -2)
  if host.count == 0 or sorts_before(priority, host.top) then host.top = priority end
  host.count, crawl.queued, offered = host.count + 1, crawl.queued + 1, true
  tick()
  local key = host_prefix(name) .. rank
  local group = incoming[key]
  if not group then
    group = {name, rank, {}}
    incoming[key], incoming[#incoming + 1] = group, group
  end
  table.insert(group[3], body)
end

local function enqueue_first(name, rank, body)
  enqueue(name, rank:sub(1, -2) .. '\0', body)
end

local function write_incoming()
  for _, group in ipairs(incoming) do queue_write(unpack(group)) end
  incoming = {}
end

local function leave_ready(host)
  if host.place then call('ZREM', K.ready, host.place) end
  host.place = nil
end

-- Puts the host in the index that its state calls for. Returns false if nothing is left of it.
local function place_host(name, host)
  local ready, due, idle = false, nil, host.count == 0 and not next(host.holders)
  if idle then
    due = max(host.next_at, host.forget_at or 0)
    -- Later than any worker's lead, so that whoever finds it due can delete it.
    due = due > now and due + 1 or nil
  elseif host.count > 0 and not host.turn and not host.paused
      and (not crawl.limits.fleet or permits_out(host) < host_limits(name, host)) then
    ready = host.next_at <= now + (input.lead or 0)
    due = not ready and host.next_at or nil
  end
  if not ready or host.place and priority_at(host.place, 1) ~= host.top then leave_ready(host) end
  if ready and not host.place then
    host.place = host.top .. struct.pack('>I7', tick()) .. name
    call('ZADD', K.ready, '0', host.place)
  end
  if due ~= host.due then
    if due then call('ZADD', K.resting, due, name) else call('ZREM', K.resting, name) end
    host.due = due
  end
  return not idle or due or host.paused or host.limit
end

local function save_hosts()
  write_incoming()
  local kept, gone = {}, {}
  for _, name in ipairs(host_names) do
    if place_host(name, hosts[name]) then
      kept[#kept + 1] = name
      kept[#kept + 1] = pack(hosts[name])
    else
      gone[#gone + 1] = name
    end
  end
  call_all('HSET', K.hosts, kept)
  call_all('HDEL', K.hosts, gone)
end
