--- Renames, archives, deletes and hands over the chat on screen.
local bars = require('kanna.chat.bars')
local chats = require('kanna.chat')
local state = require('kanna.state')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

---@param action fun(session: kanna.Session)
local function if_created(action)
  return function()
    local session = chats.session()
    if session.id then
      action(session)
    else
      ui.notify('This chat has no message yet')
    end
  end
end

---@param session kanna.Session
---@return string? titles
local function jobs_of(session)
  local titles = vim.tbl_map(function(job)
    return ('"%s"'):format(ui.one_line(job.title, 30))
  end, state.list_jobs(session.id))
  return #titles > 0 and table.concat(titles, ', ') or nil
end

---@param title? string
function M.rename(title)
  local session = chats.session()
  local function rename(text)
    session:update({ title = text })
  end
  if title then
    rename(title)
  else
    ui.input('Title', session.chat and session.chat.title or '', rename)
  end
end

M.archive = if_created(function(session)
  local function archive()
    session:update({ archived = true })
  end
  if session.chat.hasActiveJob then
    ui.confirm(('Archive the chat, and pause %s?'):format(jobs_of(session)), 'Archive', archive)
  else
    archive()
  end
end)

M.unarchive = if_created(function(session)
  session:update({ archived = false })
end)

M.resume = if_created(function(session)
  wire.get_chat({ chatId = session.id }, function(result)
    if not result.resumeCommand then
      return ui.notify('This chat has no session that its agent could resume')
    end
    vim.fn.setreg('"', result.resumeCommand)
    ui.notify('Yanked: ' .. result.resumeCommand)
  end)
end)

M.delete = if_created(function(session)
  local jobs = jobs_of(session)
  local question = ('Delete "%s"%s?'):format(
    ui.one_line(bars.title(session.chat), 40),
    jobs and ', and remove its jobs: ' .. jobs or ''
  )
  ui.confirm(question, 'Delete', function()
    wire.delete_chat({ chatId = session.id })
  end)
end)

return M
