-- The twin of limit::SlidingLog, called as take.lua is. The key is a hash with the fields used, first and last,
-- and with "at cost" under each number from first to last.
local stored = redis.call('HMGET', key, 'used', 'first', 'last')
local used, first, last = tonumber(stored[1]) or 0, tonumber(stored[2]) or 1, tonumber(stored[3]) or 0

local function entry(index)
  local at, amount = string.match(redis.call('HGET', key, digits(index)), '(%d+) (%d+)')
  return tonumber(at), tonumber(amount)
end

local function save()
  redis.call('HSET', key, 'used', digits(used), 'first', digits(first), 'last', digits(last))
end

local charged_at = tonumber(ARGV[6])
if charged_at then
  for index = last, first, -1 do
    local at, amount = entry(index)
    if at < charged_at then break end
    if at == charged_at and amount == cost then
      for later = index + 1, last do
        redis.call('HSET', key, digits(later - 1), redis.call('HGET', key, digits(later)))
      end
      redis.call('HDEL', key, digits(last))
      used, last = used - cost, last - 1
      save()
      break
    end
  end
  return {}
end

local expired_from = first
while first <= last do
  local at, amount = entry(first)
  if at + per > now then break end
  used, first = used - amount, first + 1
end

local room = limit - used
local at = first <= last and math.max(now, (entry(last))) or now
if room >= cost then
  used, last = used + cost, last + 1
  redis.call('HSET', key, digits(last), digits(at) .. ' ' .. digits(cost))
  expire_after(at + per - now)
end
if room >= cost or first > expired_from then save() end
for index = expired_from, first - 1 do redis.call('HDEL', key, digits(index)) end
if room >= cost then return {1, room - cost, entry(first) + per - now, 0, at} end

local freed = 0
for index = first, last do
  local entry_at, amount = entry(index)
  freed = freed + amount
  if room + freed >= cost then return {0, math.max(room, 0), entry_at + per - now, 0, 0} end
end
