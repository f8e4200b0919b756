-- One page of the sessions that are in all the named indexes, in order of id.
-- Returns the next cursor, then a record, an env and a head for each.
local cursor, limit, with_env = ARGV[1], tonumber(ARGV[2]), ARGV[3] == 'env'
local MAX_EXAMINED = 5000

local indexes, sizes = {}, {}
for i = 4, #ARGV do
  local key = index_key(ARGV[i])
  indexes[#indexes + 1] = key
  sizes[key] = redis.call('ZCARD', key)
end
table.sort(indexes, function(a, b) return sizes[a] < sizes[b] end)

local function matches(id)
  for i = 2, #indexes do
    if not redis.call('ZSCORE', indexes[i], id) then return false end
  end
  return true
end

local page, found, examined = {''}, 0, 0
while examined < MAX_EXAMINED do
  local ids = redis.call('ZRANGEBYLEX', indexes[1], '(' .. cursor, '+', 'LIMIT', 0, 250)
  if #ids == 0 then return page end
  for _, id in ipairs(ids) do
    local wanted = matches(id) and redis.call('EXISTS', session_key(id)) == 1
    if wanted and found == limit then
      page[1] = cursor
      return page
    elseif wanted and add_session(page, id, with_env) then
      found = found + 1
    end
    cursor = id
  end
  examined = examined + #ids
end
page[1] = cursor
return page
