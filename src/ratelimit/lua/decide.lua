-- Takes cost and gives {allowed, remaining, reset, delay, at, now}; or, given a charge's time, refunds it.
local charged_at = argument()
-- The gateway has given up on this call, and has booked what became of its request.
if receipt and receipt.epoch > epoch then return {} end
local charged = receipt and receipt.epoch == epoch and receipt.charged or 0

if charged_at then
  if not stored[1] then return {} end
  refund(charged_at)
  write_receipt(charged - cost, charged_at)
  return {}
end

local reply = take()
if reply[1] == 1 then write_receipt(charged + cost, reply[5]) end
reply[6] = now
return reply
