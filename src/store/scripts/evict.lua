-- Erases one batch of a tenant's ended sessions, or else of its events.
-- Returns whether more is due, and then the id and node of a live session that is in the way.
local tenant = ARGV[1]
local MAX_SESSIONS, MAX_CHECKPOINTS, EVENT_BATCH = 100, 500, 1000
local LATE_NEWS_SECONDS = 600
local index = index_key('tenant:' .. tenant)

-- Another deletion has finished meanwhile, and the id has a new owner.
if redis.call('HEXISTS', tenant_key(tenant), 'settings') == 1 then return {''} end

-- Removing comes first, since Redis lets a script that has begun so go on when it is full.
redis.call('DEL', evicted_key(tenant))
redis.call('SET', evicted_key(tenant), '', 'EX', LATE_NEWS_SECONDS)

local ids, checkpoints = redis.call('ZRANGE', index, 0, MAX_SESSIONS - 1), 0
for _, id in ipairs(ids) do
  local state, node, request =
      unpack(redis.call('HMGET', session_key(id), 'state', 'node', 'request'))
  if state and state ~= 'ended' then return {'more', id, node} end
  checkpoints = checkpoints + redis.call('HLEN', checkpoints_key(id))
  forget(request or '', id)
  discard(id)
  retire(id)
  redis.call('ZREM', index, id) -- in case someone has removed its record
  if checkpoints >= MAX_CHECKPOINTS then break end
end
if #ids > 0 then return {'more'} end

local trail = trail_after(tenant, '0-0', EVENT_BATCH)
for _, id in ipairs(trail) do redis.call('XDEL', EVENTS, id) end
redis.call('ZREMRANGEBYRANK', trail_key(tenant), 0, EVENT_BATCH - 1)
return {#trail == EVENT_BATCH and 'more' or ''}
