#!lua
-- Makes the caller the owner of an empty fetch. Input: token, lease, terms.
-- Result: 1, or 0 if it has another owner. A repeat empties it again.
--include crawl
--include fetch

if has_other_owner() then return 0 end
delete_crawl()
owner = {token = input.token, turn = 0, terms = input.terms}
save_owner()
return 1
