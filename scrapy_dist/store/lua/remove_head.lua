#!lua flags=allow-oom
-- Removes elements from the head of a list, if they are the expected ones.
-- Keys: that list. Input: length and digest. Result: 1 if they were. A repeat finds others there.
--include script

local head = redis.call('LRANGE', KEYS[1], 0, input.length - 1)
if #head ~= input.length or redis.sha1hex(table.concat(head, '\n')) ~= input.digest then return 0 end
redis.call('LTRIM', KEYS[1], input.length, -1)
return 1
