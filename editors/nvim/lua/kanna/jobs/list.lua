--- The window at the bottom: all jobs by project, or the runs of one.
local Table = require('kanna.jobs.table')
local connection = require('kanna.connection')
local controls = require('kanna.jobs.controls')
local events = require('kanna.events')
local keys = require('kanna.keys')
local rows = require('kanna.jobs.rows')
local state = require('kanna.state')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

local HEIGHT = 12

local jobs ---@type kanna.Table?

--- The runs are newest first.
---@type { table: kanna.Table, job_id: string, runs: kanna.Run[], cursor: string? }?
local history

local OLDER = { id = 'older' }

local function note(text)
  return { line = { { text, 'KannaMuted' } } }
end

--- Show `buf` in our window of this tab page, or in a new one.
---@param buf integer
---@param title string
---@param hints kanna.Line
local function enter(buf, title, hints)
  local win = vim.iter(vim.api.nvim_tabpage_list_wins(0)):find(function(each)
    return vim.b[vim.api.nvim_win_get_buf(each)].kanna_bottom
  end)
  local height = math.min(HEIGHT, math.floor(vim.o.lines / 3))
  win = win or vim.api.nvim_open_win(buf, false, { win = -1, split = 'below', height = height })
  vim.b[buf].kanna_bottom = true
  vim.api.nvim_win_set_buf(win, buf)
  vim.api.nvim_set_current_win(win)
  vim.cmd.stopinsert()
  local bar = ui.bar({ { title, 'KannaTitle' } }, hints)
  ui.dress(win, { cursorline = true, winfixheight = true, winbar = bar })
end

local function draw_jobs()
  if not (jobs and jobs:exists()) then
    return
  end
  local win = vim.fn.win_findbuf(jobs.buf)[1]
  local listed = rows.by_project(state.list_jobs(), vim.api.nvim_win_get_width(win))
  local empty = 'No jobs. Arm one in a chat, such as: /cron check ci spawn @daily'
  local is_known = state.loaded and connection.client
  jobs:draw(#listed > 0 and listed or { note(is_known and empty or connection.status) })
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
    { 'edit', 'edit' },
    { 'remove', 'remove' },
    { 'runs', 'runs' },
    { 'open_chat', 'chat' },
    { 'help', 'keys' }
  )
  enter(jobs.buf, 'Jobs', hints)
  ui.rename(jobs.buf, 'kanna://jobs')
  draw_jobs()
end

local function draw_runs()
  if history and history.table:exists() then
    local listed = vim.tbl_map(rows.run, history.runs)
    if history.cursor then
      local line = keys.hints({ 'actions', 'on this line loads older runs' })
      table.insert(listed, { line = line, item = OLDER })
    end
    history.table:draw(#listed > 0 and listed or { note('No runs yet') })
  end
end

---@param before? string By default, start again from the newest.
local function load_runs(before)
  local shown = history
  wire.list_runs({ jobId = shown.job_id, before = before }, function(page)
    if not before or shown.cursor == before then
      local older = vim.iter(page.runs):rev():totable()
      shown.runs, shown.cursor = vim.list_extend(before and shown.runs or {}, older), page.cursor
      draw_runs()
    end
  end)
end

events.on('show_runs', function(job_id)
  local shown = { table = Table.new('kanna-runs'), job_id = job_id, runs = {} }
  history = shown
  local act = shown.table:on_item(function(run)
    if run == OLDER then
      load_runs(shown.cursor)
    else
      events.emit('show_chat', run.chatId)
    end
  end)
  keys.bind(
    shown.table.buf,
    { { 'actions', act }, { 'back', M.show }, { 'close', '<Cmd>close<CR>' } }
  )
  local title = state.jobs[job_id] and ui.one_line(state.jobs[job_id].title, 40) or job_id
  local hints = keys.hints({ 'actions', 'chat' }, { 'back', 'jobs' }, { 'close', 'close' })
  enter(shown.table.buf, 'Runs of ' .. title, hints)
  ui.rename(shown.table.buf, 'kanna://runs')
  load_runs()
end)

---@param job_id string
local function shows_runs_of(job_id)
  return history and history.job_id == job_id and history.table:exists()
end

local function position_of(run_id)
  for index, run in ipairs(history.runs) do
    if run.id == run_id then
      return index
    end
  end
end

local draw_runs_soon = ui.throttled(30, draw_runs)

events.on('run', function(run)
  if shows_runs_of(run.jobId) then
    local index = position_of(run.id)
    if index then
      history.runs[index] = run
    else
      table.insert(history.runs, 1, run)
    end
    draw_runs_soon()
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

return M
