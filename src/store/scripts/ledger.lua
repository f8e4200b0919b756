-- Posts what pools spend, and reads budgets and the ledger. The first argument names the action.
local actions = {}
local FIELDS_PER_CALL, ACCOUNTS_PER_READ = 20000, 100

-- `places` has the totals of each template and provider since `run` began: the last that was confirmed,
-- for a store that has been emptied since, and the present one. `running` is their sum.
function actions.warm(node, run, encoded)
  local id, posting = 'pools:' .. node, cjson.decode(encoded)
  -- A removal comes first, so that a full Redis still takes this.
  redis.call('HDEL', METERS, '')
  return post(id, posting, function(meter)
    if meter.run ~= run then
      for name in pairs(meter) do meter[name] = nil end
    end
    for place, totals in pairs(posting.places) do
      local fresh = totals[2] - (tonumber(meter[place]) or totals[1])
      enter(posting.now, account_of(''), 'warm', fresh, place, {})
      meter[place] = totals[2]
    end
    meter.account, meter.run, meter.running, meter.suspended = account_of(''), run, posting.running, 0
  end)
end

-- Each further argument is a budget with its `tenant`, which the deployment's lacks.
function actions.standings(now, ...)
  local reply = {}
  for i, encoded in ipairs({...}) do
    local budget = cjson.decode(encoded)
    reply[i] = describe(now, budget.tenant and account_of(budget.tenant) or DEPLOYMENT, budget)
  end
  return reply
end

local function each_field(key, visit)
  local flat = redis.call('HGETALL', key)
  for i = 1, #flat, 2 do visit(flat[i], tonumber(flat[i + 1])) end
  return #flat / 2
end

-- Reads on after the account `cursor` of the first bucket. `whose` is '' for all, a tenant, or a tenant
-- and '/' for all that ever had that id.
--
-- Returns how many of the buckets it has finished, the next cursor, whether labels overflowed in any,
-- and then pairs of an amount and its kind. That is followed by '=' and a row's key, unless it belongs
-- to no row.
function actions.sum(by, whose, cursor, ...)
  local label, sums, work, done, overflow = string.match(by, '^label:(.*)'), {}, 0, 0, ''
  local function count(kind, key, amount)
    local row = kind .. (key and '=' .. key or '')
    sums[row] = (sums[row] or 0) + amount
  end
  local function read(bucket, account)
    work = work + each_field(ledger_key(bucket, account), function(field, amount)
      local kind, template, provider = string.match(field, '(%S+) (%S+) (%S+)')
      local keys = {tenant = string.match(account, '^[^/]+'), template = template, provider = provider}
      count(kind, keys[by], amount)
    end)
    if not label then return end
    work = work + each_field(labels_key(bucket, account), function(field, amount)
      local kind, name, value = string.match(field, '^(%S+) ([^=]*)=(.*)')
      if field == 'overflow' then overflow = 'overflow' end
      if name ~= label then return end
      count(kind, value, amount)
      count(kind, nil, -amount)
    end)
  end
  local is_one = whose ~= '' and not string.find(whose, '/')
  local prefix = is_one and account_of(whose) or whose
  local function read_bucket(bucket)
    local accounts = redis.call('ZRANGEBYLEX', accounts_key(bucket),
                                cursor == '' and '[' .. prefix or '(' .. cursor,
                                '[' .. prefix .. (is_one and '' or '~'), 'LIMIT', 0, ACCOUNTS_PER_READ)
    for _, account in ipairs(accounts) do
      if work >= FIELDS_PER_CALL then return false end
      read(bucket, account)
      cursor = account
    end
    return #accounts < ACCOUNTS_PER_READ
  end
  local buckets = {...}
  while done < #buckets and work < FIELDS_PER_CALL do
    if read_bucket(buckets[done + 1]) then done, cursor = done + 1, '' end
  end
  local reply = {digits(done), cursor, overflow}
  for row, amount in pairs(sums) do reply[#reply + 1], reply[#reply + 2] = digits(amount), row end
  return reply
end

return actions[ARGV[1]](unpack(ARGV, 2))
