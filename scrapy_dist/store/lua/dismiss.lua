#!lua flags=allow-oom
-- Expels a worker whose process is known to have ended. Input: worker, and died, which counts
-- against the requests that it held. A repeat changes nothing.
--include crawl
--include queue
--include hosts
--include leases
--include members

local member = crawl and load_member(input.worker)
if member and not member.gone then
  expel(input.worker, member, input.died)
  save_crawl()
end
