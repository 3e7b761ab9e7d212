--- All jobs by project, and the runs of one job or of all.
local Table = require('kanna.jobs.table')
local bottom = require('kanna.bottom')
local connection = require('kanna.connection')
local controls = require('kanna.jobs.controls')
local events = require('kanna.events')
local keys = require('kanna.keys')
local rows = require('kanna.jobs.rows')
local state = require('kanna.state')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

local jobs ---@type kanna.Table?

--- The runs are newest first.
---@type { table: kanna.Table, job_id: string?, since: string?, runs: kanna.Run[], cursor: string? }?
local history

local OLDER = { id = 'older' }

local function draw_jobs()
  if not (jobs and jobs:exists()) then
    return
  end
  local win = vim.fn.win_findbuf(jobs.buf)[1]
  local listed = rows.by_project(state.list_jobs(), vim.api.nvim_win_get_width(win))
  local empty = 'No jobs. Arm one in a chat, such as: /cron check ci spawn @daily'
  local is_known = state.loaded and connection.client
  jobs:draw(#listed > 0 and listed or { bottom.note(is_known and empty or connection.status) })
end

function M.show()
  connection.connect()
  if not (jobs and jobs:exists()) then
    jobs = Table.new('kanna-jobs')
    keys.bind(jobs.buf, controls.bindings(jobs))
  end
  local hints = keys.hints(
    { 'pause', 'pause/resume' },
    { 'run', 'run' },
    { 'stop', 'stop' },
    { 'edit', 'edit' },
    { 'remove', 'remove' },
    { 'runs', 'runs' },
    { 'open_chat', 'chat' },
    { 'help', 'keys' }
  )
  bottom.enter(jobs.buf, 'Jobs', hints)
  ui.rename(jobs.buf, 'kanna://jobs')
  draw_jobs()
  state.load_jobs()
end

local function draw_runs()
  if history and history.table:exists() then
    local listed = rows.runs(history.runs, not history.job_id)
    if history.cursor then
      local line = keys.hints({ 'actions', 'on this line loads older runs' })
      table.insert(listed, { line = line, item = OLDER })
    end
    history.table:draw(#listed > 0 and listed or { bottom.note('No runs yet') })
  end
end

--- An ended job's title comes with its runs.
local function draw_title(shown, page)
  local job, run = state.jobs[shown.job_id or ''], page.runs[1]
  local name = job and (job.name or job.title) or run and (run.jobName or run.jobTitle)
  local of = shown.since and 'the last 24 hours' or ui.one_line(name or shown.job_id, 40)
  local title = { { 'Runs of ' .. of, 'KannaTitle' }, { '  ' .. page.usage.text, 'KannaMuted' } }
  local hints = keys.hints({ 'actions', 'open' }, { 'back', 'jobs' }, { 'close', 'close' })
  for _, win in ipairs(vim.fn.win_findbuf(shown.table.buf)) do
    ui.set_options(win, { winbar = ui.bar(title, hints) })
  end
end

---@param before? string By default, start again from the newest.
local function load_runs(before)
  local shown = history
  wire.list_runs({ jobId = shown.job_id, since = shown.since, before = before }, function(page)
    draw_title(shown, page)
    if not before or shown.cursor == before then
      local older = vim.iter(page.runs):rev():totable()
      shown.runs, shown.cursor = vim.list_extend(before and shown.runs or {}, older), page.cursor
      draw_runs()
    end
  end)
end

---@param job_id? string By default, the last day's runs of all jobs.
function M.show_runs(job_id)
  local shown = { table = Table.new('kanna-runs'), job_id = job_id, runs = {} }
  shown.since = not job_id and os.date('!%FT%T+00:00', os.time() - 86400) or nil
  history = shown
  local act = shown.table:on_item(function(run)
    if run == OLDER then
      load_runs(shown.cursor)
    elseif run.changeId then
      ui.menu(run.jobTitle, {
        ui.item('Review', events.emit, 'show_change', run.changeId),
        ui.item('Open chat', events.emit, 'show_chat', run.chatId),
      })
    else
      events.emit('show_chat', run.chatId)
    end
  end)
  keys.bind(
    shown.table.buf,
    { { 'actions', act }, { 'back', M.show }, { 'close', '<Cmd>close<CR>' } }
  )
  bottom.enter(shown.table.buf, 'Runs', {})
  ui.rename(shown.table.buf, 'kanna://runs')
  load_runs()
end

events.on('show_runs', M.show_runs)

---@param job_id string
local function shows_runs_of(job_id)
  return history and (history.job_id or job_id) == job_id and history.table:exists()
end

local function position_of(run_id)
  for index, run in ipairs(history.runs) do
    if run.id == run_id then
      return index
    end
  end
end

local draw_runs_soon = ui.throttled(30, draw_runs)

local load_total_soon = ui.throttled(500, function()
  local shown = history
  if not connection.client then
    return
  end
  wire.background.list_runs({ jobId = shown.job_id, since = shown.since, limit = 1 }, function(page)
    draw_title(shown, page)
  end)
end)

events.on('run', function(run)
  if shows_runs_of(run.jobId) then
    local index = position_of(run.id)
    if index then
      history.runs[index] = run
    else
      table.insert(history.runs, 1, run)
    end
    draw_runs_soon()
    load_total_soon()
  end
end)

events.on('run_removed', function(run_id, job_id)
  local index = shows_runs_of(job_id) and position_of(run_id)
  if index then
    table.remove(history.runs, index)
    draw_runs_soon()
  end
end)

events.on('connected', function()
  return history and history.table:exists() and load_runs()
end)

events.on('state', draw_jobs)

-- A job's file may have changed.
vim.api.nvim_create_autocmd({ 'BufWritePost', 'FocusGained' }, {
  group = vim.api.nvim_create_augroup('kanna.jobs', {}),
  callback = function()
    if jobs and jobs:exists() then
      state.load_jobs()
    end
  end,
})

return M
