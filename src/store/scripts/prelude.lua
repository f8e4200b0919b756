-- Precedes every script. docs/architecture.md lists the keys.
local PREFIX = 'wb:1:'
local META, EVENTS, RETIRING = PREFIX .. 'meta', PREFIX .. 'events', PREFIX .. 'retiring'
local RETAINED = PREFIX .. 'retained'
local MAX_EVENTS, MAX_SESSION_EVENTS = 100000, 1000
local KEY_LIFETIME_SECONDS = 86400

local function session_key(id) return PREFIX .. 'session:' .. id end
local function history_key(id) return PREFIX .. 'history:' .. id end
local function checkpoints_key(id) return PREFIX .. 'checkpoints:' .. id end
local function unnamed_key(id) return PREFIX .. 'unnamed:' .. id end
local function results_key(id) return PREFIX .. 'results:' .. id end
local function index_key(name) return PREFIX .. 'index:' .. name end
local function request_key(hash) return PREFIX .. 'request:' .. hash end

local function add_event(session, body)
  local id = redis.call('XADD', EVENTS, 'MAXLEN', '~', MAX_EVENTS, '*', 'event', body)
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
    for _, entry in ipairs(redis.call('HVALS', checkpoints_key(id))) do
      drop_checkpoint(tenant, entry)
    end
  end
  redis.call('DEL', checkpoints_key(id), unnamed_key(id), results_key(id))
  redis.call('HDEL', key, 'head', 'env')
  redis.call('ZADD', RETIRING, ended_at or 0, id)
end

-- Appends a session's record, env and head to a reply, if it has a record.
local function add_session(reply, id, with_env)
  local record, head = unpack(redis.call('HMGET', session_key(id), 'record', 'head'))
  if not record then return false end
  reply[#reply + 1] = record
  reply[#reply + 1] = with_env and redis.call('HGET', session_key(id), 'env') or '{}'
  reply[#reply + 1] = head or ''
  return true
end
