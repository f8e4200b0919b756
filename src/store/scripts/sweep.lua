-- Marks a new or emptied store, and removes the checkpoints and sessions whose time is up.
-- Returns the store's incarnation, whether more is due, and those of the ids that have no record.
local fresh_incarnation, now, ended_before = unpack(ARGV, 1, 3)
local BATCH, DISCARD_BATCH = 200, 20

local incarnation = redis.call('HGET', META, 'incarnation')
if not incarnation then
  incarnation = fresh_incarnation
  redis.call('HSET', META, 'incarnation', incarnation)
end

local lapsed = redis.call('ZRANGEBYSCORE', RETAINED, '-inf', now, 'LIMIT', 0, DISCARD_BATCH)
for _, id in ipairs(lapsed) do discard(id) end

local due = redis.call('ZRANGEBYSCORE', RETIRING, '-inf', ended_before, 'LIMIT', 0, BATCH)
for _, id in ipairs(due) do
  leave_indexes(id, redis.call('HGET', session_key(id), 'indexes'))
  redis.call('DEL', session_key(id), history_key(id), results_key(id))
  redis.call('ZREM', RETIRING, id)
end

local reply = {incarnation, (#due == BATCH or #lapsed == DISCARD_BATCH) and 'more' or ''}
for i = 4, #ARGV do
  if redis.call('EXISTS', session_key(ARGV[i])) == 0 then reply[#reply + 1] = ARGV[i] end
end
return reply
