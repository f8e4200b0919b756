-- One page of the sessions that are in all the named indexes, in order of id or the reverse.
-- Returns the next cursor, then what add_session gives for each. The cursor of a tenant's list is
-- always one of its own ids.
local cursor, limit, with_env = ARGV[1], tonumber(ARGV[2]), ARGV[3] == 'env'
local is_reversed = ARGV[4] == 'reversed'
local MAX_EXAMINED = 5000

local indexes, sizes, owned = {}, {}, nil
for i = 5, #ARGV do
  local key = index_key(ARGV[i])
  indexes[#indexes + 1] = key
  sizes[key] = redis.call('ZCARD', key)
  if string.find(ARGV[i], '^tenant:') then owned = key end
end
table.sort(indexes, function(a, b) return sizes[a] < sizes[b] end)

local function ids_after_cursor(index, count)
  if is_reversed then
    local from = cursor == '' and '+' or '(' .. cursor
    return redis.call('ZREVRANGEBYLEX', index, from, '-', 'LIMIT', 0, count)
  end
  return redis.call('ZRANGEBYLEX', index, '(' .. cursor, '+', 'LIMIT', 0, count)
end

local function matches(id, source)
  for _, index in ipairs(indexes) do
    if index ~= source and not redis.call('ZSCORE', index, id) then return false end
  end
  return redis.call('EXISTS', session_key(id)) == 1
end

local page, found, last_found = {''}, 0, cursor

-- Returns false if the page has no room for it, and then ends the page.
local function examine(id, source)
  if matches(id, source) then
    if found == limit then
      page[1] = last_found
      return false
    end
    if add_session(page, id, with_env) then found, last_found = found + 1, id end
  end
  cursor = id
  return true
end

local examined = 0
while examined < MAX_EXAMINED do
  local ids = ids_after_cursor(indexes[1], 250)
  if #ids == 0 then return page end
  for _, id in ipairs(ids) do
    if not examine(id, indexes[1]) then return page end
  end
  examined = examined + #ids
end
if owned then
  local next_owned = ids_after_cursor(owned, 1)[1]
  if not next_owned or not examine(next_owned, owned) then return page end
end
page[1] = cursor
return page
