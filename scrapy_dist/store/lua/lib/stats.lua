-- Fleet totals. The stats hash holds plain text, for HGETALL; `stat_rules` holds each stat's
-- rule (sum, min, max or set) and type.
local function merge_stat(name, rule, type_, value)
  local known = call('HGET', K.stat_rules, name) or ''
  local known_rule, known_type = known:match('(%a+) (%a+)')
  -- A worker that starts its counter at 0 must not wipe the total.
  if rule == 'set' and known_rule and known_rule ~= 'set' then return end
  local total = rule ~= 'set' and rule == known_rule and tonumber(call('HGET', K.stats, name) or '')
  if not total then
    call('HSET', K.stats, name, value)
  elseif rule == 'sum' then
    if known_type == 'float' then type_ = 'float' end
    if type_ == 'float' or type(redis.pcall('HINCRBY', K.stats, name, value)) == 'table' then
      type_ = 'float'
      redis.pcall('HINCRBYFLOAT', K.stats, name, value)
    end
  elseif rule == 'max' and tonumber(value) > total or rule == 'min' and tonumber(value) < total then
    call('HSET', K.stats, name, value)
  else
    return
  end
  if known ~= rule .. ' ' .. type_ then call('HSET', K.stat_rules, name, rule .. ' ' .. type_) end
end
