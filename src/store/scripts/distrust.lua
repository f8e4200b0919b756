-- Notes that an object was read back damaged, so that the next save that has its bytes replaces it.
local tenant, hex = unpack(ARGV)
if has_object(tenant, hex) then redis.call('ZADD', DAMAGED, 0, object_name(tenant, hex)) end
return {}
