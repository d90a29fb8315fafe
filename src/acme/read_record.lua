-- Gives the record ARGV[1], or empty text.
return redis.call('HGET', KEYS[1], ARGV[1]) or ''
