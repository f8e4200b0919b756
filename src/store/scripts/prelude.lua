-- Precedes every script. docs/architecture.md lists the keys.
local PREFIX = 'wb:1:'
local META, EVENTS, RETIRING = PREFIX .. 'meta', PREFIX .. 'events', PREFIX .. 'retiring'
local MAX_EVENTS, MAX_SESSION_EVENTS = 100000, 1000
local KEY_LIFETIME_SECONDS = 86400

local function session_key(id) return PREFIX .. 'session:' .. id end
local function history_key(id) return PREFIX .. 'history:' .. id end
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
