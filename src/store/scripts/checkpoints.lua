-- Returns a session's checkpoints, in no order, after an empty cursor.
local reply = redis.call('HVALS', checkpoints_key(ARGV[1]))
table.insert(reply, 1, '')
return reply
