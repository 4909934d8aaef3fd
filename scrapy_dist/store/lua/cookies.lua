#!lua flags=no-writes
-- Reads a step of the cookie log. Input: cursor. Result: {cookies, the new cursor}.
--include crawl
--include cookies

return pack({read_cookies(input.cursor)})
