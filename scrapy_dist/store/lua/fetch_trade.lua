#!lua flags=allow-oom
-- Renews the owner's lease, adds its seeds and hands it items. Input: token, lease, turn, seeds.
-- Result: {workers, items}, or nil if Redis is not where the owner left it. A repeat gets nil.
--include crawl
--include fetch
local MAX_ITEMS, MAX_BYTES = 500, 4 * 2 ^ 20

if not owner or owner.token ~= input.token or owner.turn ~= input.turn then return nil end
owner.turn = owner.turn + 1
save_owner()
call_all('RPUSH', KEYS[FIRST_SEED_KEY], input.seeds)

local items, bytes = {}, 0
while #items < MAX_ITEMS and bytes < MAX_BYTES do
  local item = call('LPOP', K.items)
  if not item then break end
  items[#items + 1], bytes = item, bytes + #item
end
if crawl and (crawl.tallies.backlog or 0) > 0 then
  -- An item can be taken before it is counted, so an empty list sets the count right.
  crawl.tallies.backlog = call('EXISTS', K.items) * max(0, crawl.tallies.backlog - bytes)
  save_crawl()
end
return {#live_workers(), items}
