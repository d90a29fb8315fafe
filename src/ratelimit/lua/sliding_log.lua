-- The twin of ratelimit::SlidingLog, with the functions that usage.lua ends with. The key is a hash with the
-- fields used, first and last, and with "at cost" under each number from first to last.
local stored = redis.call('HMGET', key, 'used', 'first', 'last')
local used, first, last = tonumber(stored[1]) or 0, tonumber(stored[2]) or 1, tonumber(stored[3]) or 0

local function entry(index)
  local at, amount = string.match(redis.call('HGET', key, digits(index)), '(%d+) (%d+)')
  return tonumber(at), tonumber(amount)
end

local function save()
  redis.call('HSET', key, 'used', digits(used), 'first', digits(first), 'last', digits(last))
end

local function append(at, amount)
  used, last = used + amount, last + 1
  redis.call('HSET', key, digits(last), digits(at) .. ' ' .. digits(amount))
end

local function skip_expired()
  while first <= last do
    local at, amount = entry(first)
    if at + per > now then break end
    used, first = used - amount, first + 1
  end
end

local function next_time()
  return first <= last and math.max(now, (entry(last))) or now
end

local function take()
  local expired_from = first
  skip_expired()
  local room, at = limit - used, next_time()
  if room >= cost then
    append(at, cost)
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
end

local function refund(charged_at)
  for index = last, first, -1 do
    local at, amount = entry(index)
    if at < charged_at then return end
    if at == charged_at and amount == cost then
      for later = index + 1, last do
        redis.call('HSET', key, digits(later - 1), redis.call('HGET', key, digits(later)))
      end
      redis.call('HDEL', key, digits(last))
      used, last = used - cost, last - 1
      return save()
    end
  end
end

-- What was admitted without Redis counts from now.
local function book(_, _, excess, _, least_span)
  local at, amount = next_time(), cost - excess
  while amount < 0 and first <= last do
    local newest
    at, newest = entry(last)
    redis.call('HDEL', key, digits(last))
    used, last, amount = used - newest, last - 1, amount + newest
  end
  if amount > 0 then append(at, amount) end
  save()
  expire_after(math.max(per, least_span))
end

local function read()
  skip_expired()
  return {used, 0, first <= last and entry(first) + per or now}
end

local function clear()
  redis.call('PEXPIRE', key, 0)
end
