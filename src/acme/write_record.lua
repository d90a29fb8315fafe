-- Makes ARGV[2] the record ARGV[1]. The key never expires.
return redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
