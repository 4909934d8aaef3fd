-- Seeds move from the user's keys to `drawn`, and stay there until their first request is done.
-- So neither a crash nor a new run loses one.
local SEED_BYTES_LIMIT = 2 ^ 20

local function pop_seeds(key, count)
  local seeds = {}
  if input.seed_type == 'zset' then
    local popped = call('ZPOPMAX', key, count)
    for at = 1, #popped, 2 do seeds[#seeds + 1] = {popped[at], popped[at + 1]} end
  else
    for at, data in ipairs(call(input.seed_type == 'set' and 'SPOP' or 'LPOP', key, count)) do
      seeds[at] = {data, '0'}
    end
  end
  return seeds
end

local function seeds_waiting()
  for at = FIRST_SEED_KEY, #KEYS do
    if call('TYPE', KEYS[at]).ok == input.seed_type then return true end
  end
  return false
end

-- Gives the reply {lease, number, data} for each seed drawn. Returns how many more were wanted.
local function draw_seeds(member, leases, reply)
  local want = min(input.want_seeds, input.seed_backlog - crawl.drawn)
  local drawn, records = {}, {}
  for at = FIRST_SEED_KEY, #KEYS do
    local key = KEYS[at]
    local type_ = call('TYPE', key).ok
    if type_ ~= input.seed_type and type_ ~= 'none' then
      reply.wrong_seed_key = {key, type_}
    elseif type_ ~= 'none' and want > 0 then
      for _, seed in ipairs(pop_seeds(key, want)) do
        local number, data = tick(), seed[1]
        want = want - 1
        if #data > SEED_BYTES_LIMIT then
          record_failure({
            reason = 'bad_seed', url = data:sub(1, 200),
            error = 'It has ' .. #data .. ' bytes, and the limit is ' .. SEED_BYTES_LIMIT .. '.',
          })
        else
          records[#records + 1] = number
          records[#records + 1] = pack({number, key, type_, data, seed[2]})
          hold(member, leases, {SEED, '', '', number})
          drawn[#drawn + 1] = {member.lease, number, data}
        end
      end
    end
  end
  call_all('ZADD', K.drawn, records)
  crawl.drawn = crawl.drawn + #drawn
  reply.seeds, reply.seeds_left = drawn, seeds_waiting()
  return max(want, 0)
end
