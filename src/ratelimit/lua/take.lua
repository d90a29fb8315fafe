-- Takes cost and gives {allowed, remaining, reset, delay, at}; or, given a charge's time, refunds it.
local charged_at = tonumber(ARGV[6])
if charged_at then
  if not stored[1] then return {} end
  if bucket or charged_at == at then
    used = math.max(used - cost, 0)
    if bucket and used == 0 then part = 0 end
  elseif charged_at == at - per then
    part = math.max(part - cost, 0)
  end
  redis.call('HSET', key, 'used', digits(used), 'part', digits(part))
  return {}
end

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
