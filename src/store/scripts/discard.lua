-- Cuts short the time for which an ended session is retained.
if redis.call('ZSCORE', RETAINED, ARGV[1]) then discard(ARGV[1]) end
return {}
