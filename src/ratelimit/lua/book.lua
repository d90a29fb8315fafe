-- Adds what a gateway admitted on its own, and takes back what its unanswered calls have charged. It may be sent
-- again and again, and counts once: see ratelimit::Booking.
local spent_before, spent_at, doubted_epoch, confirmed = argument(), argument(), argument(), argument()
if receipt and receipt.epoch >= epoch then return {} end

local doubted = receipt and receipt.epoch == doubted_epoch and receipt or {charged = 0}
-- The receipt must outlast any call that is still on its way.
book(spent_before, spent_at, math.max(doubted.charged - confirmed, 0), doubted.at, 60e6)
write_receipt(0, 0)
return {}
