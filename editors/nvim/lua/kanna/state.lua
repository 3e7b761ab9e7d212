--- The host's jobs, inbox and recent chats, kept current. Views draw from here.
local connection = require('kanna.connection')
local events = require('kanna.events')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

---@type table<string, kanna.Chat>
M.chats = {}

---@type table<string, kanna.Job>
M.jobs = {}

---@type kanna.InboxItem[]?
M.inbox = nil

--- False until the first list of jobs has come.
M.loaded = false

local ticker = assert(vim.uv.new_timer())

local changed
changed = ui.throttled(30, function()
  -- Countdowns move on with each second of the clock.
  if connection.client and next(M.jobs) then
    local _, microseconds = vim.uv.gettimeofday()
    ticker:start(1000 - math.floor(microseconds / 1000), 0, vim.schedule_wrap(changed))
  end
  events.emit('state')
end)

--- In an order that a fire or a pause does not change, so that no row moves under the cursor.
---@param chat_id? string
---@return kanna.Job[]
function M.list_jobs(chat_id)
  local jobs = vim.tbl_filter(function(job)
    return chat_id == nil or job.chatId == chat_id
  end, vim.tbl_values(M.jobs))
  table.sort(jobs, function(a, b)
    for _, field in ipairs({ 'project', 'title', 'id' }) do
      if a[field] ~= b[field] then
        return a[field] < b[field]
      end
    end
    return false
  end)
  return jobs
end

local function by_id(items)
  local found = {}
  for _, item in ipairs(items) do
    found[item.id] = item
  end
  return found
end

local function load_inbox()
  wire.background.list_inbox({}, function(result)
    M.inbox = result.items
    changed()
  end)
end

events.on('stale_inbox', load_inbox)

--- Only a listing tells whether a job's file has changed.
function M.load_jobs()
  return connection.client
    and wire.background.list_jobs({}, function(result)
      M.jobs, M.loaded = by_id(result.jobs), true
      changed()
    end)
end

events.on('connected', function()
  load_inbox()
  wire.background.list_chats({ archived = false, limit = 200 }, function(page)
    M.chats = by_id(page.chats)
    changed()
  end)
  M.load_jobs()
end)

events.on('connection', changed)

events.on('chat', function(chat)
  M.chats[chat.id] = chat
  changed()
end)

events.on('chat_removed', function(chat_id)
  M.chats[chat_id] = nil
  changed()
end)

events.on('job', function(job)
  M.jobs[job.id] = job
  changed()
end)

events.on('job_removed', function(job_id)
  M.jobs[job_id] = nil
  changed()
end)

return M
