-- Marks a new or emptied store, and removes the checkpoints, sessions and events whose time is up.
-- Returns the store's incarnation, whether more is due, and those of the ids that have no record.
local fresh_incarnation, now, ended_before, max_events = unpack(ARGV, 1, 4)
local BATCH, DISCARD_BATCH, EVENT_BATCH = 200, 20, 1000

local incarnation = redis.call('HGET', META, 'incarnation')
if not incarnation then
  incarnation = fresh_incarnation
  redis.call('HSET', META, 'incarnation', incarnation)
end

local lapsed = redis.call('ZRANGEBYSCORE', RETAINED, '-inf', now, 'LIMIT', 0, DISCARD_BATCH)
for _, id in ipairs(lapsed) do discard(id) end

local due = redis.call('ZRANGEBYSCORE', RETIRING, '-inf', ended_before, 'LIMIT', 0, BATCH)
for _, id in ipairs(due) do retire(id) end

local more = trim_events(max_events, EVENT_BATCH) or #due == BATCH or #lapsed == DISCARD_BATCH
local reply = {incarnation, more and 'more' or ''}
for i = 5, #ARGV do
  if redis.call('EXISTS', session_key(ARGV[i])) == 0 then reply[#reply + 1] = ARGV[i] end
end
return reply
