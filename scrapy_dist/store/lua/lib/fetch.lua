-- A bulk fetch is a crawl with an owner, who supplies its seeds and takes its items.
-- The owner's record is {token, turn, deadline, terms}.
local stored_owner = call('HGET', K.meta, 'owner')
local owner = stored_owner and unpack_(stored_owner)

local function has_other_owner()
  return owner and owner.token ~= input.token and owner.deadline > now
end

local function save_owner()
  owner.deadline = now + input.lease
  call('HSET', K.meta, 'owner', pack(owner))
end

local function delete_crawl()
  local prefix = K.meta:sub(1, -5)
  for _, worker in ipairs(call('HKEYS', K.members)) do
    call('UNLINK', prefix .. 'bell:' .. worker)
  end
  call('UNLINK', prefix .. 'history:recent', prefix .. 'history:whole', prefix .. 'steered')
  call('UNLINK', unpack(KEYS))
end
