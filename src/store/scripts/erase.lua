-- Removes one batch of our keys, unless some node still has a live session.
-- Returns the cursor to go on from, or '0' when it is done.
local cursor = ARGV[1]
if cursor == '0' then
  for _, id in ipairs(redis.call('ZRANGE', index_key('live'), 0, 99)) do
    if redis.call('EXISTS', session_key(id)) == 1 then return {'0', 'shared'} end
  end
end
local batch = redis.call('SCAN', cursor, 'MATCH', PREFIX .. '*', 'COUNT', 1000)
for _, key in ipairs(batch[2]) do redis.call('UNLINK', key) end
return {batch[1]}
