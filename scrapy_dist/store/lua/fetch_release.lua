#!lua flags=allow-oom
-- Deletes a fetch, unless another than the caller owns it. Input: token.
-- Result: 1 if it is gone. A repeat gives the same result.
--include crawl
--include fetch

if has_other_owner() then return 0 end
delete_crawl()
return 1
