-- Precedes every script: references to the objects of checkpoints. See docs/checkpoints.md.
--
-- Counts are kept apart from the bytes. So if an object is lost and later stored again, those who
-- still refer to it are still counted.
local OBJECT_INDEX, OBJECT_COUNTS = 'wb:1:objects', 'wb:1:references'
local OBJECT_GARBAGE, TENANT_USAGE = 'wb:1:garbage', 'wb:1:usage:tenants'

local function object_name(tenant, hex) return tenant .. ':' .. hex end
local function object_key(name) return 'wb:1:object:' .. name end

local function has_object(tenant, hex)
  local name = object_name(tenant, hex)
  return redis.call('HEXISTS', OBJECT_INDEX, name) == 1 and
         redis.call('EXISTS', object_key(name)) == 1
end

local function add_reference(name) redis.call('HINCRBY', OBJECT_COUNTS, name, 1) end

local function drop_reference(name)
  local count = tonumber(redis.call('HGET', OBJECT_COUNTS, name))
  if not count then return end
  -- Removing comes first, since Redis lets a script that has begun so go on when it is full.
  redis.call('HDEL', OBJECT_COUNTS, name)
  if count > 1 then
    redis.call('HSET', OBJECT_COUNTS, name, count - 1)
  else
    redis.call('ZADD', OBJECT_GARBAGE, 0, name)
  end
end

-- Returns false, and writes nothing, if there is no such object.
local function take_object(tenant, hex)
  if not has_object(tenant, hex) then return false end
  add_reference(object_name(tenant, hex))
  return true
end

local function drop_object(tenant, hex) drop_reference(object_name(tenant, hex)) end

