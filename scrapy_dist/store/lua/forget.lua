#!lua flags=allow-oom
-- Removes requests from the seen-set. Input: fingerprints, each with its former keys if migrated.
-- Result: for each, 1 if it was there. A repeat removes nothing.
--include crawl
--include seen

local segments, found = load_seen(), {}
for number, fingerprint in ipairs(input.fingerprints) do
  found[number] = 0
  for at = 1, #fingerprint, KEY_SIZE do
    local key = fingerprint:sub(at, at + KEY_SIZE - 1)
    if segments and segments.remove(key) or not segments and packed_remove(K.seen, key) then
      found[number] = 1
    end
  end
end
return found
