-- Returns what list.lua does, for one session.
local reply = {''}
add_session(reply, ARGV[1], ARGV[2] == 'env')
return reply
