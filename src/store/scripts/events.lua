-- Events after an id, of a session, of a tenant or of all.
-- Returns the id to go on from, then ids and bodies.
local session, tenant, after, limit = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])

if after == 'now' then
  local newest = redis.call('XREVRANGE', EVENTS, '+', '-', 'COUNT', 1)[1]
  return {newest and newest[1] or '0-0'}
end

local page = {after}
local function add(id, body)
  page[1], page[#page + 1], page[#page + 2] = id, id, body
end

local function is_later(id)
  local time, count = string.match(id, '(%d+)-(%d+)')
  local after_time, after_count = string.match(after, '(%d+)-(%d+)')
  if time ~= after_time then return tonumber(time) > tonumber(after_time) end
  return tonumber(count) > tonumber(after_count)
end

if session == '' and tenant == '' then
  for _, entry in ipairs(redis.call('XRANGE', EVENTS, '(' .. after, '+', 'COUNT', limit)) do
    add(entry[1], entry[2][2])
  end
  return page
elseif session == '' then
  for _, id in ipairs(trail_after(tenant, after, limit)) do
    local entry = redis.call('XRANGE', EVENTS, id, id)[1]
    if entry then add(id, entry[2][2]) else page[1] = id end
  end
  return page
elseif tenant ~= '' and redis.call('HGET', session_key(session), 'tenant') ~= tenant then
  return page
end

-- A follower asks again and again, and mostly there is nothing new.
local newest = redis.call('LINDEX', history_key(session), -1)
if not newest or not is_later(newest) then return page end
for _, entry in ipairs(redis.call('LRANGE', history_key(session), 0, -1)) do
  local id, body = string.match(entry, '(%S+) (.*)')
  if #page < 2 * limit and is_later(id) then add(id, body) end
end
return page
