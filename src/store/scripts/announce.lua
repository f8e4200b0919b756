-- Appends events that belong to no transition. Each is a tenant or '', a session or '', and a body.
local max_events = ARGV[1]

-- A removal, if only of a key that never exists, comes first: then a full Redis still takes the
-- event that says so.
redis.call('DEL', trail_key(''))
for i = 2, #ARGV, 3 do
  local tenant, session, body = unpack(ARGV, i, i + 2)
  if not was_evicted(tenant, session) then add_event(tenant, session, body) end
end
trim_events(max_events, #ARGV)
return {}
