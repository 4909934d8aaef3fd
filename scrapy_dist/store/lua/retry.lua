#!lua
-- Moves failures back to the queue or the seed key. Result: how many were moved.
-- Input: ids; reopen, if some are moved in a partition. A run that had ended is opened again.
-- A repeat moves nothing.
--include crawl
--include queue
--include hosts
--include leases
--include members

local moved = 0
for _, id in ipairs(input.ids) do
  local record = call('ZRANGEBYSCORE', K.failed, id, id)[1]
  local failure = record and unpack_(record) or {}
  if failure.request then
    local host, rank, body = unpack(failure.request)
    enqueue_first(host, rank, with_flags(body, 0))
  end
  if failure.request or failure.seed and type(return_seed(failure.seed)) ~= 'table' then
    call('ZREM', K.failed, record)
    crawl.failed, crawl.failed_bytes = crawl.failed - 1, crawl.failed_bytes - #record
    moved = moved + 1
  end
end
if moved > 0 or input.reopen then
  tick()
  crawl.ended, crawl.idle_since = nil, nil
  save_hosts()
  save_crawl()
  ring_all()
end
return moved
