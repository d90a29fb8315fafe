-- The arguments that every script starts with. Times are in microseconds.
local key = KEYS[1]
local algorithm, per, limit, burst = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local cost = tonumber(ARGV[5])

-- Lua's own conversion keeps only 14 digits.
local function digits(number)
  return string.format('%.0f', number)
end

local function expire_after(span)
  redis.call('PEXPIRE', key, digits(math.ceil(span / 1000) + 1000))
end

