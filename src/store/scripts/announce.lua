-- Appends events that belong to no transition: pairs of a session, or '', and a body.
-- Removing comes first, so that a full Redis still takes the event that says so.
redis.call('XTRIM', EVENTS, 'MAXLEN', '~', MAX_EVENTS)
for i = 1, #ARGV, 2 do add_event(ARGV[i], ARGV[i + 1]) end
return {}
