--- The protocol's times, on this machine's clock.
local M = {}

--- Days since 1970-01-01. `os.time` cannot do this: it reads its argument as local time.
local function days(year, month, day)
  if month <= 2 then
    year, month = year - 1, month + 12
  end
  local leap_days = math.floor(year / 4) - math.floor(year / 100) + math.floor(year / 400)
  return year * 365 + leap_days + math.floor((153 * (month - 3) + 2) / 5) + day - 719469
end

---@param iso string ISO 8601 with an offset.
---@return number seconds Since the epoch.
function M.parse(iso)
  local year, month, day, hour, minute, second, zone =
    iso:match('^(%d+)-(%d+)-(%d+)T(%d+):(%d+):([%d.]+)(.*)$')
  local sign, zone_hour, zone_minute = zone:match('^([+-])(%d%d):(%d%d)')
  local offset = sign and (sign .. 1) * (zone_hour * 3600 + zone_minute * 60) or 0
  local date = days(tonumber(year), tonumber(month), tonumber(day))
  return date * 86400 + hour * 3600 + minute * 60 + second - offset
end

--- The name of this machine's time zone, from `TZ` or from the link that the system keeps.
---@return string?
function M.zone()
  local setting = (vim.env.TZ or '/etc/localtime'):gsub('^:', '')
  if setting:sub(1, 1) ~= '/' then
    return setting
  end
  return (vim.uv.fs_realpath(setting) or ''):match('/zoneinfo[^/]*/(.+)$')
end

--- `42s`, `4m 03s`, `2h 05m` or `3d 4h`.
---@param seconds number
---@return string
function M.span(seconds)
  local whole = math.max(math.ceil(seconds), 0)
  if whole < 60 then
    return whole .. 's'
  elseif whole < 3600 then
    return ('%dm %02ds'):format(whole / 60, whole % 60)
  elseif whole < 86400 then
    return ('%dh %02dm'):format(whole / 3600, whole % 3600 / 60)
  end
  return ('%dd %dh'):format(whole / 86400, whole % 86400 / 3600)
end

---@param iso string
---@return string
function M.countdown(iso)
  local left = M.parse(iso) - os.time()
  return left > 0 and 'in ' .. M.span(left) or 'now'
end

--- The time of day, after the date if that is not today.
---@param iso string
---@return string
function M.clock(iso)
  local at = math.floor(M.parse(iso))
  return tostring(os.date(os.date('%F', at) == os.date('%F') and '%H:%M' or '%F %H:%M', at))
end

return M
