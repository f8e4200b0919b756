-- The ledger and the budgets, for the scripts that post spend. docs/cost.md gives the rules.
--
-- Amounts are billionths of a dollar. A period's name is the start of an RFC 3339 time.
local RESERVED, HOLDERS = PREFIX .. 'reserved', PREFIX .. 'holders'
local DEPLOYMENT = '*'
local NAME_LENGTH = {hour = 13, day = 10, month = 7}
local LEDGER_SECONDS = {hour = 9 * 86400, day = 401 * 86400} -- ledger.c reads a day less
local SPENT_SECONDS = {hour = 2 * 3600, day = 2 * 86400, month = 32 * 86400}
local MAX_LABEL_FIELDS, MAX_PERIODS_KEPT = 10000, 402

local function digits(amount) return string.format('%d', amount) end
local function number_at(key, field) return tonumber(redis.call('HGET', key, field)) or 0 end
local function period(now, per) return string.sub(now, 1, NAME_LENGTH[per]) end
local function spent_key(now, per) return PREFIX .. 'spent:' .. period(now, per) end
local function accounts_key(bucket) return PREFIX .. 'accounts:' .. bucket end
local function ledger_key(bucket, account) return PREFIX .. 'ledger:' .. bucket .. ':' .. account end
local function labels_key(bucket, account) return PREFIX .. 'labels:' .. bucket .. ':' .. account end

-- Returns whether the field is new.
local function add(key, field, amount, seconds)
  local is_new = redis.call('HINCRBY', key, field, digits(amount)) == amount
  if is_new then redis.call('EXPIRE', key, seconds) end
  return is_new
end

-- The keys are listed, so that a tenant's deletion finds them.
local function enter_labels(now, per, account, kind, amount, labels)
  local key, seconds = labels_key(period(now, per), account), LEDGER_SECONDS[per]
  if #labels > 0 and redis.call('EXISTS', key) == 0 then
    redis.call('LPUSH', labelled_key(per, account), key)
    redis.call('LTRIM', labelled_key(per, account), 0, MAX_PERIODS_KEPT)
    redis.call('EXPIRE', labelled_key(per, account), seconds + 86400)
  end
  for _, label in ipairs(labels) do
    local field = kind .. ' ' .. label
    local fits = redis.call('HEXISTS', key, field) == 1 or
                 redis.call('HLEN', key) < MAX_LABEL_FIELDS
    add(key, fits and field or 'overflow', fits and amount or 1, seconds)
  end
end

-- `place` is a template and a provider.
local function enter(now, account, kind, amount, place, labels)
  if amount <= 0 then return end
  for per, seconds in pairs(LEDGER_SECONDS) do
    local bucket = period(now, per)
    if add(ledger_key(bucket, account), kind .. ' ' .. place, amount, seconds) then
      redis.call('ZADD', accounts_key(bucket), 0, account)
      redis.call('EXPIRE', accounts_key(bucket), seconds)
    end
    enter_labels(now, per, account, kind, amount, labels)
  end
  if kind == 'saved' then return end
  for per, seconds in pairs(SPENT_SECONDS) do
    add(spent_key(now, per), account, amount, seconds)
    add(spent_key(now, per), DEPLOYMENT, amount, seconds)
  end
end

-- A meter is what has been posted under one id, and the slice (`from` and `to`) that it holds.
local function read_meter(id)
  local meter = cjson.decode(redis.call('HGET', METERS, id) or '{}')
  for _, name in ipairs({'running', 'suspended', 'saved', 'from', 'to'}) do
    meter[name] = tonumber(meter[name])
  end
  meter.running, meter.suspended = meter.running or 0, meter.suspended or 0
  return meter
end

-- As text, since cjson keeps only 14 digits of a number.
local function write_meter(id, meter)
  local fields = {}
  for name, value in pairs(meter) do
    fields[name] = type(value) == 'number' and digits(value) or value
  end
  redis.call('HSET', METERS, id, cjson.encode(fields))
end

local function tally(key, field, amount)
  if redis.call('HINCRBY', key, field, digits(amount)) <= 0 then redis.call('HDEL', key, field) end
end

-- `sign` is 1 to reserve what is left of its slice, and -1 to release that.
local function reserve(meter, sign)
  if not meter.to then return end
  for _, account in ipairs({meter.account, DEPLOYMENT}) do
    tally(RESERVED, account, sign * math.max(meter.to - meter.running - meter.suspended, 0))
    tally(HOLDERS, account, sign)
  end
end

-- A mark is made once for each period and amount. Raising the budget outdates it.
local function has_mark(now, account, budget, mark)
  local marked = redis.call('HGET', spent_key(now, budget.per), mark .. ' ' .. account)
  return marked and tonumber(marked) >= budget.usd
end

local function set_mark(now, account, budget, mark)
  if has_mark(now, account, budget, mark) then return end
  redis.call('HSET', spent_key(now, budget.per), mark .. ' ' .. account, digits(budget.usd))
  redis.call('EXPIRE', spent_key(now, budget.per), SPENT_SECONDS[budget.per])
  budget[mark] = true
end

local function standing(now, account, budget)
  return number_at(spent_key(now, budget.per), account), number_at(RESERVED, account),
         number_at(HOLDERS, account), has_mark(now, account, budget, 'exhausted')
end

local function describe(now, account, budget)
  if not budget then return '' end
  local spent, reserved, holders, exhausted = standing(now, account, budget)
  local function flag(is_set) return is_set and 1 or 0 end
  return string.format('%d %d %d %d %d %d %d', spent, reserved, holders, flag(exhausted),
                       flag(budget.refuses), flag(budget.warning), flag(budget.exhausted))
end

-- A slice is a share of what nobody holds, so that there is always some left for one more holder.
-- The last slices add up to 4% of the budget, which bounds what is left unused.
local function offer(now, account, budget, least)
  local spent, reserved, holders, exhausted = standing(now, account, budget)
  local free = budget.usd - spent - reserved
  least = math.max(1, math.min(least, math.floor(budget.usd / 50 / (holders + 1))))
  if not exhausted and free >= least then
    return math.min(free, math.max(math.floor(free / (2 * (holders + 4))), 2 * least)), 'granted'
  end
  budget.refuses = true
  if not exhausted and budget.usd - spent > budget.usd / 20 then return 0, 'scarce' end
  set_mark(now, account, budget, 'exhausted')
  return 0, 'exhausted'
end

local function each_budget(posting, account, visit)
  if posting.own then visit(account, posting.own) end
  if posting.deployment then visit(DEPLOYMENT, posting.deployment) end
end

-- The asker's own slice must not be reserved meanwhile.
local function ask(posting, account)
  local size, verdict = posting.most, 'granted'
  each_budget(posting, account, function(whose, budget)
    local its_size, its_verdict = offer(posting.now, whose, budget, posting.least)
    size = math.min(size, its_size)
    if verdict ~= 'exhausted' and its_verdict ~= 'granted' then verdict = its_verdict end
  end)
  return size, verdict
end

-- What the agent may be counting on is never taken away.
local function renew(posting, meter)
  meter.from, meter.to = nil, nil
  if not posting.own and not posting.deployment then return 'granted' end
  local total = meter.running + meter.suspended
  local size, verdict = ask(posting, meter.account)
  meter.from = size == 0 and posting.from or total
  meter.to = math.max(posting.to or total, total + size)
  return verdict
end

-- The verdict, the slice, and how its own budget and the deployment's stand.
local function receipt(posting, meter, verdict)
  return {verdict, meter.to and digits(meter.from) .. ' ' .. digits(meter.to) or '',
          describe(posting.now, meter.account, posting.own),
          describe(posting.now, DEPLOYMENT, posting.deployment)}
end

-- `charge` enters what is new, and brings the meter up to it. Returns a receipt.
local function post(id, posting, charge)
  local meter, verdict = read_meter(id), ''
  reserve(meter, -1)
  charge(meter)
  if posting.ask == 'release' then meter.from, meter.to = nil, nil end
  if posting.ask == 'renew' then verdict = renew(posting, meter) end
  reserve(meter, 1)
  if posting.is_last then redis.call('HDEL', METERS, id) else write_meter(id, meter) end
  each_budget(posting, meter.account, function(whose, budget)
    if budget.usd > 0 and standing(posting.now, whose, budget) >= budget.usd * 0.8 then
      set_mark(posting.now, whose, budget, 'warning')
    end
  end)
  return receipt(posting, meter, verdict)
end

-- A session's posting has totals, so one that is repeated or skipped changes no sum.
local function post_session(id, tenant, posting)
  return post(id, posting, function(meter)
    local known = meter.account and meter or posting.confirmed
    local is_deleted = redis.call('HEXISTS', tenant_key(tenant), 'deleting') == 1
    local labels = is_deleted and {} or posting.labels
    meter.account = is_deleted and meter.account or account_of(tenant)
    for _, kind in ipairs({'running', 'suspended', 'saved'}) do
      local posted = known[kind]
      enter(posting.now, meter.account, kind, posting[kind] - posted, posting.place, labels)
      meter[kind] = math.max(posted, posting[kind])
    end
  end)
end

-- The receipt of a new session that would get no slice, or nil.
local function refuse_session(tenant, posting)
  if posting.ask ~= 'renew' then return nil end
  local meter = {account = account_of(tenant)}
  local _, verdict = ask(posting, meter.account)
  return verdict ~= 'granted' and receipt(posting, meter, verdict) or nil
end
