-- Gives {used, previous, resets_at}. With a true argument, the key is then reset.
local reading = read()
if argument() == 1 and stored[1] then clear() end
return reading
