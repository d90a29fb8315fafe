-- The twin of ratelimit::Usage. The key is a hash with the fields used, part and at.
local leaky, fixed, sliding = algorithm == 1, algorithm == 2, algorithm == 4
local bucket = algorithm == 0 or leaky
local capacity = bucket and burst or limit
local longest_wait = 1e15

local stored = redis.call('HMGET', key, 'used', 'part', 'at')
local used, part, at = tonumber(stored[1]) or 0, tonumber(stored[2]) or 0, tonumber(stored[3]) or 0

-- The quotient and remainder of a * b / c, exact even where a * b is too large for a double.
local function muldiv(a, b, c)
  if a * b < 2 ^ 53 then
    local rest = math.fmod(a * b, c)
    return (a * b - rest) / c, rest
  end
  local quotient, rest = muldiv(a, math.floor(b / 2), c)
  local odd = math.fmod(b, 2) * a
  local odd_rest = math.fmod(odd, c)
  local sum = rest * 2 + odd_rest
  local sum_rest = math.fmod(sum, c)
  return quotient * 2 + (odd - odd_rest) / c + (sum - sum_rest) / c, sum_rest
end

-- The start and the end of the calendar's window at a time, and the start of the one before.
local function calendar_window(time)
  local index = #calendar - 1
  while index > 1 and time < calendar[index] do index = index - 1 end
  return calendar[index], calendar[index + 1], calendar[index - 1]
end

local function window_before()
  return calendar and select(3, calendar_window(at)) or at - per
end

local function advance(to)
  if calendar then
    local start, ends, before = calendar_window(math.max(to, at))
    per = ends - start
    if start > at and start <= to then used, part, at = 0, before == at and used or 0, start end
    return
  end
  if to <= at then return end
  if bucket then
    local tokens, rest = muldiv(to - at, limit, per)
    part, at = part + rest, to
    if part >= per then tokens, part = tokens + 1, part - per end
    if tokens >= used then used, part = 0, 0 else used = used - tokens end
  elseif to - at >= per then
    local start = to - math.fmod(to, per)
    part = sliding and start - at == per and used or 0
    used, at = 0, start
  end
end

local function level()
  if not sliding then return used end
  local weighted, rest = muldiv(at + per - math.max(now, at), part, per)
  return used + weighted + (rest > 0 and 1 or 0)
end

local function time_to(target)
  if level() <= target then return 0 end
  if bucket then
    local span, rest = muldiv(per, used - target, limit)
    return math.min(span + math.ceil((rest - part) / limit), longest_wait)
  end
  local rest = at + per - now
  if fixed then return rest end
  if used <= target then return rest - muldiv(per, target - used, part) end
  return rest + per - muldiv(per, target, used)
end

local function save(least_span)
  redis.call('HSET', key, 'used', digits(used), 'part', digits(part), 'at', digits(at))
  -- The next window, in which this one is read for billing, is less than four days longer.
  expire_after(math.max(calendar and at + 2 * per + 4 * 86400e6 - now or time_to(0), least_span))
end

-- Adds to the count of the window that began at `start`, if that still counts.
local function add(amount, start)
  if bucket or start >= at then
    used = math.max(used + amount, 0)
    if bucket and used == 0 then part = 0 end
  elseif (sliding or calendar) and start == window_before() then
    part = math.max(part + amount, 0)
  end
end

-- Adds a Usage that a gateway has counted.
local function add_usage(their_used, their_part, their_at)
  add(their_used, their_at)
  if (sliding or calendar) and their_at >= at then part = math.max(part + their_part, 0) end
end

-- What follows is also in sliding_log.lua, for the scripts that work on either.

-- Gives {allowed, remaining, reset, delay, at}.
local function take()
  if leaky then capacity = capacity + cost end
  if bucket then used = math.min(used, leaky and capacity + burst or capacity) end
  advance(now)
  local room = capacity - level()
  if room < cost then
    -- Under a lowered limit, the bucket takes longer to fill than its key was given.
    if bucket then expire_after(time_to(0)) end
    return {0, math.max(room, 0), time_to(capacity - cost), 0, at}
  end

  local delay = leaky and time_to(0) or 0
  used = used + cost
  save(0)
  local reset = bucket and time_to(0) or at + per - now
  if sliding and room - cost < cost then reset = time_to(capacity - cost) end
  return {1, room - cost, reset, delay, at}
end

local function refund(charged_at)
  add(-cost, charged_at)
  redis.call('HSET', key, 'used', digits(used), 'part', digits(part))
end

local function book(spent_before, spent_at, excess, excess_at, least_span)
  advance(now)
  add_usage(cost, spent_before, spent_at)
  add(-excess, excess_at or at)
  save(least_span)
end

-- Gives {used, previous, resets_at}.
local function read()
  advance(now)
  return {level(), part, bucket and now + time_to(0) or at + per}
end

local function clear()
  advance(now)
  used, part = 0, calendar and part or 0
  save(0)
end

