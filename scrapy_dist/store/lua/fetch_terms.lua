#!lua flags=no-writes
-- Reads a fetch for those who join it. No input. Result: its terms, or nil if it has no owner.
--include crawl
--include fetch

return has_other_owner() and owner.terms
