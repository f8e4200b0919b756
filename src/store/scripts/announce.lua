-- Appends events that belong to no transition: pairs of a session, or '', and a body.
for i = 1, #ARGV, 2 do add_event(ARGV[i], ARGV[i + 1]) end
return {}
