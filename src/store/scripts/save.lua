-- One transition: the record, its indexes, its idempotency key and its events, or nothing.
local id, version, node, state, end_reason, ended_at, record, env, indexes = unpack(ARGV, 1, 9)
local witness, hash, fingerprint, on_create, on_change, on_update = unpack(ARGV, 10, 15)
local key = session_key(id)
local old_version, old_node, old_state, old_indexes =
    unpack(redis.call('HMGET', key, 'version', 'node', 'state', 'indexes'))

if old_version then
  if old_state == 'ended' and state == 'ended' then return {'saved'} end
  if old_state == 'ended' or old_node ~= node or tonumber(old_version) >= tonumber(version) then
    return {'superseded'}
  end
  -- Removing comes first, since Redis lets a script that has begun so go on when it is full.
  leave_indexes(id, old_indexes)
elseif witness == redis.call('HGET', META, 'incarnation') then
  -- This very store held it, so someone has removed it. Only its end may be written.
  if state ~= 'ended' then return {'missing'} end
  for _, name in ipairs({'live', 'state:starting', 'state:running', 'node:' .. node}) do
    redis.call('ZREM', index_key(name), id)
  end
elseif hash ~= '' then
  local first_fingerprint, first = recall(hash)
  if first then return {'repeat', first_fingerprint, first} end
  remember(hash, fingerprint, id)
  redis.call('HSET', key, 'request', hash)
end

redis.call('HSET', key, 'version', version, 'node', node, 'state', state, 'record', record,
           'env', state == 'ended' and '{}' or env, 'indexes', indexes)
for _, name in ipairs(cjson.decode(indexes)) do
  redis.call('ZADD', index_key(name), 0, id)
end
if state == 'ended' then redis.call('ZADD', RETIRING, ended_at, id) end
if end_reason == 'start_failed' then forget(redis.call('HGET', key, 'request') or '', id) end

if not old_version and on_create ~= '' then add_event(id, on_create) end
if old_state ~= state and on_change ~= '' then add_event(id, on_change) end
if on_update ~= '' then add_event(id, on_update) end
return {'saved'}
