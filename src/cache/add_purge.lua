-- Appends a purge to the log. ARGV: the purge, and how many the log keeps.
-- The hash has "last", and for each number up to that "MICROSECONDS PURGE". Readers go by these rising times.
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local last = tonumber(redis.call('HGET', KEYS[1], 'last') or 0)
local previous = redis.call('HGET', KEYS[1], last)
if previous then now = math.max(now, string.match(previous, '^%d+') + 1) end
redis.call('HSET', KEYS[1], 'last', last + 1, last + 1, string.format('%.0f ', now) .. ARGV[1])
redis.call('HDEL', KEYS[1], last + 1 - ARGV[2])
return 0
