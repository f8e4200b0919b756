-- Precedes every script. docs/architecture.md lists the keys.
local PREFIX = 'wb:1:'
local META, EVENTS, RETIRING = PREFIX .. 'meta', PREFIX .. 'events', PREFIX .. 'retiring'
local RETAINED, METERS = PREFIX .. 'retained', PREFIX .. 'meters'
local MAX_SESSION_EVENTS = 1000
local KEY_LIFETIME_SECONDS = 86400

local function session_key(id) return PREFIX .. 'session:' .. id end
local function history_key(id) return PREFIX .. 'history:' .. id end
local function checkpoints_key(id) return PREFIX .. 'checkpoints:' .. id end
local function unnamed_key(id) return PREFIX .. 'unnamed:' .. id end
local function results_key(id) return PREFIX .. 'results:' .. id end
local function index_key(name) return PREFIX .. 'index:' .. name end
local function request_key(hash) return PREFIX .. 'request:' .. hash end
local function tenant_key(id) return PREFIX .. 'tenant:' .. id end
local function trail_key(tenant) return PREFIX .. 'trail:' .. tenant end
local function evicted_key(tenant) return PREFIX .. 'evicted:' .. tenant end
local function labelled_key(per, account) return PREFIX .. 'labelled:' .. per .. ':' .. account end

-- A later tenant of the same id has another. Pools have that of the tenant ''.
local function account_of(tenant)
  return tenant .. '/' .. (redis.call('HGET', tenant_key(tenant), 'birth') or '')
end

-- Whether this is late news of a session that was erased with its tenant.
local function was_evicted(tenant, session)
  return session ~= '' and redis.call('EXISTS', session_key(session)) == 0 and
         redis.call('EXISTS', evicted_key(tenant)) == 1
end

-- A tenant's trail holds the ids of its events, padded so that they sort as text. It is a sorted
-- set, since even the shortest stream takes 4 KiB.
local function padded(id)
  return (string.gsub(id, '%d+', function(part) return string.rep('0', 15 - #part) .. part end))
end

local function trail_after(tenant, id, count)
  local from = '(' .. padded(id)
  local ids = redis.call('ZRANGEBYLEX', trail_key(tenant), from, '+', 'LIMIT', 0, count)
  for i = 1, #ids do ids[i] = string.gsub(ids[i], '0*(%d+)', '%1') end
  return ids
end

-- Removes up to `batch` of the events that are too many, and their ids from their tenants' trails.
-- Returns whether more are due.
local function trim_events(max_events, batch)
  local excess = redis.call('XLEN', EVENTS) - tonumber(max_events)
  if excess <= 0 then return false end
  local oldest = redis.call('XRANGE', EVENTS, '-', '+', 'COUNT', math.min(excess, batch) + 1)
  local first_kept, tenants = table.remove(oldest)[1], {}
  for _, entry in ipairs(oldest) do
    local tenant = entry[2][4]
    if tenant and tenant ~= '' and not tenants[tenant] then
      tenants[tenant] = true
      redis.call('ZREMRANGEBYLEX', trail_key(tenant), '-', '(' .. padded(first_kept))
    end
  end
  redis.call('XTRIM', EVENTS, 'MINID', first_kept)
  return excess > batch
end

-- trim_events must follow.
local function add_event(tenant, session, body)
  local id = redis.call('XADD', EVENTS, '*', 'event', body, 'tenant', tenant)
  if tenant ~= '' then redis.call('ZADD', trail_key(tenant), 0, padded(id)) end
  if session ~= '' and redis.call('EXISTS', session_key(session)) == 1 then
    if redis.call('RPUSH', history_key(session), id .. ' ' .. body) > MAX_SESSION_EVENTS then
      redis.call('LPOP', history_key(session))
    end
  end
end

local function leave_indexes(id, indexes)
  for _, name in ipairs(cjson.decode(indexes or '[]')) do
    redis.call('ZREM', index_key(name), id)
  end
end

-- The fingerprint and the subject that an idempotency key stands for, if it was taken.
local function recall(hash)
  return string.match(redis.call('GET', request_key(hash)) or '', '(%S+) (.*)')
end

local function remember(hash, fingerprint, subject)
  redis.call('SET', request_key(hash), fingerprint .. ' ' .. subject, 'EX', KEY_LIFETIME_SECONDS)
end

local function forget(hash, subject)
  if select(2, recall(hash)) == subject then redis.call('DEL', request_key(hash)) end
end

local function drop_checkpoint(tenant, entry)
  local root = entry and cjson.decode(entry).root or ''
  if root ~= '' then drop_object(tenant, root) end
end

-- Removes what an ended session has retained. Its record then waits only for `keep_ended`.
local function discard(id)
  local key = session_key(id)
  redis.call('ZREM', RETAINED, id)
  local tenant, ended_at = unpack(redis.call('HMGET', key, 'tenant', 'ended_at'))
  if tenant then
    leave_indexes(id, cjson.encode({'state:snapshot', 'snapshots:' .. tenant}))
    for _, entry in ipairs(redis.call('HVALS', checkpoints_key(id))) do
      drop_checkpoint(tenant, entry)
    end
  end
  redis.call('DEL', checkpoints_key(id), unnamed_key(id), results_key(id))
  redis.call('HDEL', key, 'head', 'env')
  redis.call('ZADD', RETIRING, ended_at or 0, id)
end

-- Removes the last of a session that has been discarded.
local function retire(id)
  leave_indexes(id, redis.call('HGET', session_key(id), 'indexes'))
  redis.call('DEL', session_key(id), history_key(id), results_key(id))
  redis.call('ZREM', RETIRING, id)
end

-- Appends a session's record, env, head and slice to a reply, if it has a record.
local function add_session(reply, id, with_env)
  local record, head = unpack(redis.call('HMGET', session_key(id), 'record', 'head'))
  if not record then return false end
  reply[#reply + 1] = record
  reply[#reply + 1] = with_env and redis.call('HGET', session_key(id), 'env') or '{}'
  reply[#reply + 1] = head or ''
  local meter = cjson.decode(redis.call('HGET', METERS, id) or '{}')
  reply[#reply + 1] = meter.to and meter.from .. ' ' .. meter.to or ''
  return true
end
