-- Gives {the next cursor, the purges since this one}. ARGV: the cursor, or 0 and how many microseconds to look back.
local cursor = tonumber(ARGV[1])
if cursor == 0 then
  local time = redis.call('TIME')
  cursor = time[1] * 1000000 + time[2] - ARGV[2]
end
local newest = cursor
local purges = {}
for number = tonumber(redis.call('HGET', KEYS[1], 'last') or 0), 1, -1 do
  local at, purge = string.match(redis.call('HGET', KEYS[1], number) or '', '^(%d+) (.*)$')
  if not at or tonumber(at) <= cursor then break end
  newest = math.max(newest, tonumber(at))
  purges[#purges + 1] = purge
end
return {newest, purges}
