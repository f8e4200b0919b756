-- Removes one checkpoint, or all that an ended session retains. Returns nothing, or a refusal.
local id, checkpoint = unpack(ARGV)
if checkpoint == '' then
  if redis.call('ZSCORE', RETAINED, id) then discard(id) end
  return {}
end

local tenant, head = unpack(redis.call('HMGET', session_key(id), 'tenant', 'head'))
if not head then return {} end
if cjson.decode(head).id == checkpoint then return {'head'} end
drop_checkpoint(tenant, redis.call('HGET', checkpoints_key(id), checkpoint))
redis.call('HDEL', checkpoints_key(id), checkpoint)
redis.call('LREM', unnamed_key(id), 1, checkpoint)
return {}
