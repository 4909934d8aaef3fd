#!lua
-- Brings a partition to home's run, and gives it the joining worker's limits.
-- Input: crawl.Application; run; and opening, if no worker has used the run yet.
-- Result: 0 if the partition has lost the run, else 1. A repeat gives the same result.
--include crawl
--include seen
--include runs

if input.opening and (not crawl or crawl.run < input.run) then
  input.persist, input.flush = input.opening[2], input.opening[3]
  start_run(crawl and input.opening[1])
  crawl.run, crawl.partition = input.run, true
end
if not crawl or crawl.run ~= input.run then return 0 end
if not input.passive or not crawl.limits then store_limits() end
save_crawl()
return 1
