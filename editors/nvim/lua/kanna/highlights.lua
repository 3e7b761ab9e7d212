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
  doubtful = { '!', 'KannaWaiting' },
  failed = { '✗', 'KannaFailed' },
}

---@param status? string Of a run, a tool call or a chat.
---@return string icon
---@return string group
function M.status(status)
  return unpack(statuses[status] or { '–', 'KannaMuted' })
end

--- Only a run that can be relied on is green. A loop may go on after a round.
---@param status string
---@param run kanna.Run|kanna.Entry
---@return string icon
---@return string group
function M.run(status, run)
  if status ~= 'completed' then
    return M.status(status)
  elseif run.attention or (run.check and run.check.verdict == 'unproven') then
    return M.status('doubtful')
  end
  return M.status(run.round and not run.check and 'ended' or status)
end

-- Plain text, where Markdown's emphasis must not show.
vim.api.nvim_set_hl(0, 'KannaText', { default = true, nocombine = true })

-- A default link survives `:highlight clear`, and so a change of colour scheme.
for group, link in pairs(links) do
  vim.cmd.highlight({ 'default', 'link', group, link })
end

return M
