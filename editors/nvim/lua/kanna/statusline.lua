--- A few words for the user's statusline.
local connection = require('kanna.connection')
local events = require('kanna.events')
local state = require('kanna.state')
local time = require('kanna.time')

local M = {}

local shown = ''

---@return string? iso
local function next_fire()
  local soonest
  for _, job in pairs(state.jobs) do
    local fires = job.nextFire and not job.standing
    if fires and (not soonest or time.parse(job.nextFire) < time.parse(soonest)) then
      soonest = job.nextFire
    end
  end
  return soonest
end

---@param items table<string, any>
---@param matches fun(item: any): any
local function count(items, matches)
  return #vim.tbl_filter(matches, vim.tbl_values(items))
end

---@return string
local function describe()
  if connection.status ~= 'connected' then
    return connection.status == 'disconnected' and '' or 'kanna ' .. connection.status
  end
  local parts = {}
  local function add(number, word)
    if number > 0 then
      table.insert(parts, number .. ' ' .. word)
    end
  end
  for _, status in ipairs({ 'waiting', 'running' }) do
    local chats = count(state.chats, function(chat)
      return chat.status == status
    end)
    add(chats, status)
  end
  local unsettled = count(state.inbox or {}, function(item)
    return item.kind ~= 'question'
  end)
  add(unsettled, 'in the inbox')
  local fire = next_fire()
  if fire then
    table.insert(parts, 'next job ' .. time.countdown(fire))
  end
  return table.concat(parts, ' · ')
end

local function refresh()
  local text = describe()
  if text ~= shown then
    shown = text
    vim.cmd.redrawstatus({ bang = true })
  end
end

shown = describe()
events.on('state', refresh)

--- Cheap, since Neovim asks at every redraw.
---@return string
function M.text()
  return shown
end

return M
