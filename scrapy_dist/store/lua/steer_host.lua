#!lua flags=allow-oom
-- Pauses or limits a host, in its partition. The host's own record holds this, so that an exchange
-- reads nothing more. Input: host, and any of paused, clear, concurrency and delay.
-- A repeat changes nothing.
--include crawl
--include queue
--include hosts

if not crawl or crawl.ended then return end
local host = load_host(input.host)
local _, old_delay = host_limits(input.host, host)
if input.paused ~= nil then host.paused = input.paused or nil end
if input.clear then host.limit = nil end
for _, name in ipairs({'concurrency', 'delay'}) do
  if input[name] then
    host.limit = host.limit or {}
    host.limit[name] = input[name]
  end
end
local _, delay = host_limits(input.host, host)
if delay < old_delay then
  host.next_at = max(host.rest or 0, min(host.next_at, now + delay))
elseif delay > old_delay and (host.count > 0 or next(host.holders)) then
  -- A download may have just begun. The next is to wait here, where a later order can reach it.
  host.next_at = max(host.next_at, now + delay)
end

-- Only an index: a name in it may be left over from an earlier run.
local steered = K.meta:sub(1, -5) .. 'steered'
call((host.paused or host.limit) and 'SADD' or 'SREM', steered, input.host)
crawl.limits_version = crawl.limits_version + 1
save_hosts()
save_crawl()
