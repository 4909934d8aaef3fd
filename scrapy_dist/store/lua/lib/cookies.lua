-- The log of changes to cookies.
local COOKIE_STEP = 500

-- Returns a step of the changes after `cursor`, and the new cursor.
local function read_cookies(cursor)
  local log = call('ZRANGEBYSCORE', K.cookie_log, '(' .. digits(cursor), '+inf',
    'WITHSCORES', 'LIMIT', 0, COOKIE_STEP)
  local cookies = {}
  for at = 1, #log, 2 do
    table.insert(cookies, {log[at], call('HGET', K.cookies, log[at])})
  end
  return cookies, tonumber(log[#log] or cursor)
end
