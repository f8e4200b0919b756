-- Looks up, takes or gives back an idempotency key.
local action, hash, fingerprint, subject = unpack(ARGV)
local first_fingerprint, first = recall(hash)

if action == 'forget' then
  forget(hash, subject)
elseif first then
  return {'repeat', first_fingerprint, first}
elseif action == 'remember' then
  remember(hash, fingerprint, subject)
end
return {'saved'}
