-- Keeps a command's result for a repeat of its idempotency key, or looks for how a command ended.
-- Returns an empty cursor, then its result or else its event, if there is either.
local id, exec, result = unpack(ARGV)
local key = results_key(id)
local MAX_RESULTS = 8

if result ~= '' then
  if redis.call('EXISTS', session_key(id)) == 1 then
    redis.call('RPUSH', key, result)
    redis.call('LTRIM', key, -MAX_RESULTS, -1)
  end
  return {''}
end

for _, list in ipairs({key, history_key(id)}) do
  local entries = redis.call('LRANGE', list, 0, -1)
  for i = #entries, 1, -1 do
    if string.find(entries[i], '"exec":"' .. exec .. '"', 1, true) then
      return {'', string.match(entries[i], '{.*')}
    end
  end
end
return {''}
