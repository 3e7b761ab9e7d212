--- What stands around a chat: its title, status, settings and context meter, and the main keys.
local connection = require('kanna.connection')
local highlights = require('kanna.highlights')
local keys = require('kanna.keys')
local ui = require('kanna.ui')

local M = {}

local METER_CELLS, NEARLY_FULL = 5, 0.8
local OFFLINE = {
  connecting = 'connecting…',
  reconnecting = 'reconnecting…',
  disconnected = 'not connected',
  stopped = 'host stopped',
}

---@param chat? kanna.Chat
---@return string
function M.title(chat)
  return chat and chat.title ~= '' and chat.title or 'New chat'
end

---@param chat? kanna.Chat
---@return kanna.Line
local function status(chat)
  if OFFLINE[connection.status] then
    return { { OFFLINE[connection.status], 'KannaWaiting' } }
  elseif chat and chat.status ~= 'idle' then
    local icon, group = highlights.status(chat.status)
    return { { icon .. ' ' .. chat.status, group } }
  end
  return { chat and chat.archived and { 'archived', 'KannaMuted' } or nil }
end

---@param context { used: integer, window: integer? }
---@return kanna.Line
local function meter(context)
  if not context.window or context.window == 0 then
    return {}
  end
  local share = math.min(context.used / context.window, 1)
  local full = math.floor(share * METER_CELLS + 0.5)
  local cells = ('▰'):rep(full) .. ('▱'):rep(METER_CELLS - full)
  local text = ('%s %d%% of %dk'):format(cells, share * 100 + 0.5, context.window / 1000)
  return { { text, share >= NEARLY_FULL and 'KannaWaiting' or nil } }
end

---@param chat? kanna.Chat
---@return kanna.Line
local function composer_hints(chat)
  local send, help = { 'send_insert', 'send' }, { 'help', 'keys' }
  if chat and chat.status == 'waiting' then
    return keys.hints({ 'send_insert', 'answer' }, { 'cancel_insert', 'stop' }, help)
  elseif chat and chat.status == 'running' then
    return keys.hints(
      { 'send_insert', 'queue' },
      { 'steer_insert', 'steer' },
      { 'cancel_insert', 'stop' },
      help
    )
  end
  return keys.hints(send, { 'chats', 'chats' }, help)
end

---@param sidebar kanna.Sidebar
---@param session kanna.Session
function M.draw(sidebar, session)
  local chat, width = session.chat, vim.api.nvim_win_get_width(sidebar.transcript)
  local title = ui.one_line(ui.in_project(session.project, M.title(chat)), math.max(width - 18, 8))
  ui.set_options(sidebar.transcript, {
    winbar = ui.bar({ { title, 'KannaTitle' } }, status(chat)),
    statusline = ui.bar(keys.hints({ 'actions', 'act on a card' }, { 'close', 'close' })),
  })
  local settings = vim.fn.fnamemodify(session.project, ':~')
  if chat then
    local model = chat.model and ' ' .. chat.model or ''
    local effort = chat.effort and ' ' .. chat.effort or ''
    local level = chat.activePermissions
        and ('%s, %s next turn'):format(chat.activePermissions, chat.permissions)
      or chat.permissions
    local grants = #chat.grants > 0 and (' +%d allowed'):format(#chat.grants) or ''
    settings = ('%s%s%s · %s%s'):format(chat.provider, model, effort, level, grants)
  end
  local left, right = { { settings } }, chat and meter(chat.context)
  if #session.attachments > 0 then
    local labels = vim.tbl_map(function(attachment)
      return attachment.label
    end, session.attachments)
    left, right =
      { { ui.one_line('+ ' .. table.concat(labels, ', '), width - 2), 'KannaKey' } }, nil
  end
  ui.set_options(sidebar.composer, {
    winbar = ui.bar(left, right),
    statusline = ui.bar(composer_hints(chat)),
  })
  if sidebar.jobs then
    local hints = keys.hints(
      { 'pause', 'pause' },
      { 'run', 'run' },
      { 'stop', 'stop' },
      { 'edit', 'edit' }
    )
    ui.set_options(sidebar.jobs, { statusline = ui.bar(hints) })
  end
end

--- For a chat with no entry yet.
---@param missing? string What keeps its provider from being ready.
---@return kanna.Line[]
function M.welcome(missing)
  local lines = {
    { { 'Write a message below.', 'KannaMuted' } },
    {},
    { { '/      ', 'KannaKey' }, { 'lists commands and skills', 'KannaMuted' } },
    { { '/cron  ', 'KannaKey' }, { 'schedules a job', 'KannaMuted' } },
  }
  return vim.list_extend(
    lines,
    missing and { {}, { { ui.one_line(missing), 'KannaWaiting' } } } or {}
  )
end

return M
