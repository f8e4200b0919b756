-- Holds those of some objects that exist. Returns 'held' and a 1 or 0 for each, or 'lapsed'.
local tenant, hold, begun, hexes = unpack(ARGV)
if begun ~= '' and not is_leased(hold) then return {'lapsed'} end

local found, marks = {}, {}
for hex in each_hex(hexes) do
  local exists = is_sound(tenant, hex)
  if exists then found[#found + 1] = hex end
  marks[#marks + 1] = exists and '1' or '0'
end
if #found > 0 then hold_objects(hold, tenant, found) end
return {'held', table.concat(marks)}
