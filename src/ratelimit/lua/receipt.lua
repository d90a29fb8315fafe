-- A gateway's receipt on the key, "epoch:charged:at:time", says what its calls of one epoch have charged, so
-- that a call whose reply was lost can be told from one that never ran. Calls of epoch 0 leave none.
local receipt_lifetime = 7 * 86400e6

local function read_receipt(owner)
  local text = redis.call('HGET', key, 'r' .. owner) or ''
  local its_epoch, charged, at, time = string.match(text, '(%d+):(-?%d+):(%d+):(%d+)')
  return its_epoch
    and {epoch = tonumber(its_epoch), charged = tonumber(charged), at = tonumber(at), time = tonumber(time)}
end

local receipt = epoch > 0 and read_receipt(gateway)

-- Each gateway that comes drops the receipts of those that have long gone.
local function join_owners()
  local owners = {gateway}
  for owner in string.gmatch(redis.call('HGET', key, 'receipts') or '', '%d+') do
    local theirs = read_receipt(owner)
    if theirs and now - theirs.time < receipt_lifetime then
      owners[#owners + 1] = owner
    else
      redis.call('HDEL', key, 'r' .. owner)
    end
  end
  redis.call('HSET', key, 'receipts', table.concat(owners, ','))
end

local function write_receipt(charged, at)
  if epoch == 0 then return end
  if not receipt then join_owners() end
  redis.call('HSET', key, 'r' .. gateway, string.format('%.0f:%.0f:%.0f:%.0f', epoch, charged, at, now))
end
