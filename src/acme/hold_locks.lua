-- ARGV is a gateway, the lifetime of a lock in seconds, and then a name and a note for each lock that it wants.
-- Takes or renews those that no other gateway holds, and releases this one's others.
-- Gives the name, the holder and the note of every lock.
local gateway, lifetime = ARGV[1], tonumber(ARGV[2])
local now = tonumber(redis.call('TIME')[1])
local locks, held = {}, {}
local function list(name, holder, note)
  held[name] = true
  for _, text in ipairs({name, holder, note}) do locks[#locks + 1] = text end
end

local stored = redis.call('HGETALL', KEYS[1])
for i = 1, #stored, 2 do
  local holder, ends, note = string.match(stored[i + 1], '^(%S+) (%d+) (.*)$')
  if holder and holder ~= gateway and tonumber(ends) > now then
    list(stored[i], holder, note)
  else
    redis.call('HDEL', KEYS[1], stored[i])
  end
end
for i = 3, #ARGV, 2 do
  if not held[ARGV[i]] then
    redis.call('HSET', KEYS[1], ARGV[i], string.format('%s %d %s', gateway, now + lifetime, ARGV[i + 1]))
    redis.call('EXPIRE', KEYS[1], 2 * lifetime)
    list(ARGV[i], gateway, ARGV[i + 1])
  end
end
return locks
