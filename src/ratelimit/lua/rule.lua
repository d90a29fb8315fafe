-- The arguments that every script starts with. Times are in microseconds.
local key = KEYS[1]
local arguments_read = 0

local function text_argument()
  arguments_read = arguments_read + 1
  return ARGV[arguments_read]
end

local function argument()
  return tonumber(text_argument() or '')
end

local algorithm, per, limit, burst = argument(), argument(), argument(), argument()
-- Redis knows no time zones, so a calendar comes as the starts of the windows around the present.
local calendar = per == 0 and {argument(), argument(), argument(), argument(), argument()}
local gateway, epoch, cost = text_argument(), argument(), argument()

-- Lua's own conversion keeps only 14 digits.
local function digits(number)
  return string.format('%.0f', number)
end

local function expire_after(span)
  redis.call('PEXPIRE', key, digits(math.ceil(span / 1000) + 1000))
end
