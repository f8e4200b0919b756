-- Returns what list.lua does, for one session.
local record = redis.call('HGET', session_key(ARGV[1]), 'record')
return record and {'', record, '{}'} or {''}
