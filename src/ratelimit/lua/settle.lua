-- Books what one gateway has spent, and gives {used, part, at, share, amount, expires}: see ratelimit::Lease.
-- Each gateway with a lease has a field in the key's hash: "demand share amount time".
local spent_before, spent_at, demand, term = argument(), math.min(argument(), now), argument(), argument()
local gateways = argument()
local own_field = 'g' .. gateway
local whole_share = 1000000
-- Of a lease, only this many times its demand is kept from the other gateways.
local held_per_demand = 1.5

-- Overshoot is a debt that later requests pay, but a lowered limit must not lock a client out for ages.
if bucket then used = math.min(used, 2 * capacity + math.ceil(limit * term / per)) end
-- A report whose reply was lost comes again.
if not (receipt and receipt.epoch >= epoch) then
  advance(spent_at)
  add_usage(cost, spent_before, spent_at)
  write_receipt(0, 0)
end
advance(now)

-- What the others may have spent, or may still spend, before they next report.
local held, all_demand, active, lapsed = 0, demand, 1, {}
local fields = redis.call('HGETALL', key)
for i = 1, #fields, 2 do
  local their_demand, share, amount, time_of = string.match(fields[i + 1], '(%d+) (%d+) (-?%d+) (%d+)')
  if their_demand and fields[i] ~= own_field then
    local age = now - time_of
    if age >= term then
      lapsed[#lapsed + 1] = fields[i]
    else
      local freed = fixed and 0 or (bucket and limit or part) * age / per
      if fixed and tonumber(time_of) < at then amount, freed = 0, limit end
      amount = tonumber(amount)
      local leased = math.max(amount, 0) + math.max(freed + math.min(amount, 0), 0) * share / whole_share
      held = held + math.min(leased, math.floor(their_demand * held_per_demand))
      all_demand, active = all_demand + their_demand, active + 1
    end
  end
end

-- A fifth is split evenly, so that a quiet gateway beside a busy one can still take a few in a row.
local share = 0.8 * demand / math.max(all_demand, 1) + 0.2 / active
local room = capacity - level()
-- So a quiet gateway gets no more than it would take with no lease.
if room > 0 then share = math.min(share, math.max(demand * held_per_demand, capacity / gateways) / room) end
local amount = math.min(math.floor(room - held), math.ceil(room * share))
share = math.floor(share * whole_share + 0.5)

save(term)
redis.call('HSET', key, own_field, table.concat({digits(demand), digits(share), digits(amount), digits(now)}, ' '))
for _, field in ipairs(lapsed) do redis.call('HDEL', key, field) end
return {used, part, at, share, amount, now + term}
