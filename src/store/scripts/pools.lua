-- Sets entries of a shelf, from pairs of a pool and its text; '' removes one. With none, it returns
-- the whole shelf.
local shelf = PREFIX .. ARGV[1]
if #ARGV == 1 then return redis.call('HGETALL', shelf) end
for i = 2, #ARGV, 2 do
  redis.call('HDEL', shelf, ARGV[i]) -- first, so that a full Redis takes it
  if ARGV[i + 1] ~= '' then redis.call('HSET', shelf, ARGV[i], ARGV[i + 1]) end
end
return {}
