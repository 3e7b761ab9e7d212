--- The menus of chats, and of what a search finds in them. Both have the newest first.
local bars = require('kanna.chat.bars')
local chats = require('kanna.chat')
local config = require('kanna.config')
local events = require('kanna.events')
local time = require('kanna.time')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

-- Neovim's own menu cannot search, and must fit on the screen. A picker plugin can do both.
local PLAIN_PAGE, SEARCHABLE_PAGE = 15, 200
local PROMPTS = {
  spawned = 'Chats that jobs spawned',
  all = 'Chats of all projects',
  archived = 'Archived chats',
}

local function page_size()
  local is_plain = debug.getinfo(vim.ui.select, 'S').source:find('vim/ui')
  return is_plain and PLAIN_PAGE or SEARCHABLE_PAGE
end

---@param scope? string
local function spans_projects(scope)
  return scope == 'all' or scope == 'archived'
end

---@param chat kanna.Chat
---@param scope? string
local function label(chat, scope)
  local facts = { time.clock(chat.updatedAt) }
  for _, flag in ipairs({
    { spans_projects(scope), vim.fs.basename(chat.project) },
    { chat.hasActiveJob, '◆ job' },
    { chat.status ~= 'idle', chat.status },
    { chat.unread, 'unread' },
  }) do
    table.insert(facts, flag[1] and flag[2] or nil)
  end
  local title = (chat.jobId and '↳ ' or '') .. bars.title(chat)
  return ui.cell(title, 40) .. '  ' .. table.concat(facts, ' · ')
end

---@param scope? string
---@param before? string
local function offer(scope, before)
  local filter = {
    project = not spans_projects(scope) and config.project() or nil,
    archived = scope == 'archived',
    before = before,
    limit = page_size(),
  }
  if scope ~= 'archived' then
    -- One night of a frequent job would bury the user's own chats.
    filter.spawned = scope == 'spawned'
  end
  wire.list_chats(filter, function(page)
    local menu = {}
    for chat in vim.iter(page.chats):rev() do
      table.insert(menu, ui.item(label(chat, scope), chats.read, chat))
    end
    if page.cursor then
      table.insert(menu, ui.item('Older chats…', offer, scope, page.cursor))
    end
    table.insert(menu, ui.item('Start a chat', chats.new))
    for _, other in ipairs(scope and {} or { 'spawned', 'all', 'archived' }) do
      table.insert(menu, ui.item(PROMPTS[other] .. '…', offer, other))
    end
    ui.menu(PROMPTS[scope] or 'Chats', menu)
  end)
end

---@param scope? 'spawned'|'all'|'archived' By default, the user's own in this project.
function M.pick(scope)
  offer(scope)
end

---@param query? string
function M.search(query)
  if not query then
    return ui.input('Search all chats', '', M.search)
  end
  wire.search_chats({ query = query, limit = page_size() }, function(result)
    if #result.matches == 0 then
      return ui.notify('No chat has that')
    end
    ui.menu(
      query,
      vim.tbl_map(function(match)
        local text = ('%s  %s'):format(
          ui.cell(ui.in_project(match.project, bars.title(match)), 30),
          match.text
        )
        return ui.item(text, events.emit, 'show_chat', match.chatId, match)
      end, result.matches)
    )
  end)
end

return M
