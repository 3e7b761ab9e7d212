--- Highlight groups, and the look of each status.
local M = {}

local links = {
  KannaTitle = 'Title',
  KannaMuted = 'Comment',
  KannaUser = 'Identifier',
  KannaCard = 'Special',
  KannaAction = 'Special',
  KannaKey = 'Special',
  KannaRunning = 'DiagnosticInfo',
  KannaWaiting = 'DiagnosticWarn',
  KannaCompleted = 'DiagnosticOk',
  KannaFailed = 'DiagnosticError',
  KannaWithdrawn = 'DiagnosticDeprecated',
  KannaAdded = 'Added',
  KannaRemoved = 'Removed',
}

local statuses = {
  queued = { '○', 'KannaMuted' },
  running = { '●', 'KannaRunning' },
  waiting = { '?', 'KannaWaiting' },
  completed = { '✓', 'KannaCompleted' },
  failed = { '✗', 'KannaFailed' },
}

---@param status? string Of a run, a tool call or a chat.
---@param attention? boolean
---@return string icon
---@return string group
function M.status(status, attention)
  if attention and status == 'completed' then
    return '!', 'KannaWaiting'
  end
  return unpack(statuses[status] or { '–', 'KannaMuted' })
end

-- Plain text, where Markdown's emphasis must not show.
vim.api.nvim_set_hl(0, 'KannaText', { default = true, nocombine = true })

-- A default link survives `:highlight clear`, and so a change of colour scheme.
for group, link in pairs(links) do
  vim.cmd.highlight({ 'default', 'link', group, link })
end

return M
