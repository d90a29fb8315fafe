-- The twin of limit::Usage. The key is a hash with the fields used, part and at.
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

local function advance(to)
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
  expire_after(math.max(time_to(0), least_span))
end

