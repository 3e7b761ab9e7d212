--- How jobs and runs look in a table.
local connection = require('kanna.connection')
local highlights = require('kanna.highlights')
local time = require('kanna.time')
local ui = require('kanna.ui')

local M = {}

local STATUS_CELLS, NEXT_CELLS = 12, 16

---@param run? kanna.Run
local function status(run)
  if not run then
    return { ui.cell('– no run', STATUS_CELLS), 'KannaMuted' }
  end
  local icon, group = highlights.status(run.status, run.attention)
  return { ui.cell(icon .. ' ' .. run.status, STATUS_CELLS), group }
end

--- Nothing fires without a host, so no countdown runs either.
---@param job kanna.Job
local function next_fire(job)
  if job.paused then
    return { ui.cell('paused', NEXT_CELLS), 'KannaWaiting' }
  elseif connection.status ~= 'connected' then
    return { ui.cell('offline', NEXT_CELLS), 'KannaMuted' }
  end
  return {
    ui.cell(job.nextFire and 'next ' .. time.countdown(job.nextFire) or job.kind, NEXT_CELLS),
  }
end

---@param jobs kanna.Job[]
---@param field string
---@param most integer
local function widest(jobs, field, most)
  local cells = 1
  for _, job in ipairs(jobs) do
    cells = math.max(cells, vim.fn.strwidth(ui.one_line(job[field])))
  end
  return math.min(cells, math.max(math.floor(most), 8))
end

--- For the narrow window above the composer.
---@param jobs kanna.Job[]
---@param width integer
---@return kanna.Row[]
function M.brief(jobs, width)
  local room = width - STATUS_CELLS - NEXT_CELLS
  local title_cells = widest(jobs, 'title', room * 0.6)
  return vim.tbl_map(function(job)
    local schedule = ui.one_line(job.description, math.max(room - title_cells - 2, 2))
    local line = {
      status(job.lastRun),
      next_fire(job),
      { ui.cell(job.title, title_cells) },
      { '  ' .. schedule, 'KannaMuted' },
    }
    return { line = line, item = job }
  end, jobs)
end

---@param jobs kanna.Job[] In the order of their projects.
---@param width integer
---@return kanna.Row[]
function M.by_project(jobs, width)
  local room = width - STATUS_CELLS - NEXT_CELLS
  local title_cells = widest(jobs, 'title', room * 0.4)
  local schedule_cells = widest(jobs, 'description', room * 0.4)
  local rows, project = {}, nil
  for _, job in ipairs(jobs) do
    if job.project ~= project then
      project = job.project
      local heading = { { ui.one_line(vim.fn.fnamemodify(project, ':~')), 'KannaTitle' } }
      vim.list_extend(rows, #rows > 0 and { { line = {} } } or {})
      table.insert(rows, { line = heading })
    end
    local facts = { ui.cell(job.mode, 6), job.id }
    vim.list_extend(facts, { job.pausedReason and ui.one_line(job.pausedReason) })
    table.insert(facts, ui.one_line(job.spend.text))
    local line = {
      { '  ' },
      status(job.lastRun),
      next_fire(job),
      { ui.cell(job.title, title_cells) .. '  ' .. ui.cell(job.description, schedule_cells) },
      { '  ' .. table.concat(facts, '  '), 'KannaMuted' },
    }
    table.insert(rows, { line = line, item = job })
  end
  return rows
end

---@param run kanna.Run
---@return kanna.Row
function M.run(run)
  local took = run.startedAt
    and run.finishedAt
    and time.span(time.parse(run.finishedAt) - time.parse(run.startedAt))
  local facts = {}
  vim.list_extend(facts, { run.late and 'late' or nil })
  vim.list_extend(facts, { run.usage.inputTokens > 0 and run.usage.text or nil })
  local line = {
    { os.date('%F %T  ', math.floor(time.parse(run.scheduledAt))), 'KannaMuted' },
    status(run),
    { ui.cell(run.count > 1 and run.count .. '×' or took or '', 8) },
    { ui.one_line(run.reason or run.summary or '') },
    { '  ' .. table.concat(facts, ' · '), 'KannaMuted' },
  }
  return { line = line, item = run }
end

return M
