--- What needs the user, a row for each item.
local Table = require('kanna.jobs.table')
local actions = require('kanna.actions')
local bottom = require('kanna.bottom')
local connection = require('kanna.connection')
local events = require('kanna.events')
local keys = require('kanna.keys')
local state = require('kanna.state')
local time = require('kanna.time')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

local ICONS = {
  question = '?',
  change = '±',
  edited = '✎',
  failed = '✗',
  attention = '!',
  stopped = '‖',
}
local GROUPS = { error = 'KannaFailed', warning = 'KannaWaiting' }

local inbox ---@type kanna.Table?

---@param item kanna.InboxItem
---@return kanna.Row
local function row(item)
  local line = {
    { (ICONS[item.kind] or '·') .. ' ', GROUPS[item.level] or 'KannaCard' },
    -- The verdict comes first, where a narrow window cannot cut it off.
    { ui.one_line((item.verdict and item.verdict .. ' · ' or '') .. item.text) },
    {
      ('  %s · %s'):format(ui.one_line(vim.fs.basename(item.project)), time.clock(item.at)),
      'KannaMuted',
    },
  }
  return { line = line, item = item }
end

local function draw()
  if inbox and inbox:exists() then
    local items = connection.client and state.inbox
    local rows = vim.tbl_map(row, items or {})
    inbox:draw(
      #rows > 0 and rows or { bottom.note(items and 'Nothing needs you' or connection.status) }
    )
  end
end

--- A question is read whole, in its chat, before it is answered.
---@param item kanna.InboxItem
local function act(item)
  if item.kind == 'question' then
    events.emit('answer', item.chatId)
  else
    ui.menu(ui.in_project(item.project, item.text), actions.menu(item.actions))
  end
end

---@param name string
local function pressing(name)
  return {
    name,
    inbox:on_item(function(item)
      actions.press_named(item.actions, name)
    end),
  }
end

local function dismiss_all()
  wire.dismiss({})
end

function M.show()
  connection.connect()
  if not (inbox and inbox:exists()) then
    inbox = Table.new('kanna-inbox')
    keys.bind(inbox.buf, {
      { 'actions', inbox:on_item(act) },
      pressing('apply'),
      pressing('update'),
      pressing('dismiss'),
      { 'dismiss_all', dismiss_all },
      { 'close', '<Cmd>close<CR>' },
    })
  end
  local hints = keys.hints(
    { 'actions', 'act' },
    { 'apply', 'apply' },
    { 'dismiss', 'dismiss' },
    { 'dismiss_all', 'dismiss all' },
    { 'close', 'close' }
  )
  bottom.enter(inbox.buf, 'Inbox', hints)
  ui.set_options(0, { wrap = true, breakindent = true, breakindentopt = 'shift:2' })
  ui.rename(inbox.buf, 'kanna://inbox')
  draw()
end

events.on('show_inbox', M.show)
events.on('state', draw)

return M
