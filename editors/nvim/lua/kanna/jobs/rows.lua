--- How jobs and runs look in a table.
local connection = require('kanna.connection')
local highlights = require('kanna.highlights')
local time = require('kanna.time')
local ui = require('kanna.ui')

local M = {}

local NEXT_CELLS = 15

--- A column as wide as its widest cell, and at least `least`.
---@param cells { [1]: string, [2]: string? }[]
---@param least integer
---@param most number
---@return { [1]: string, [2]: string? }[] cells
---@return integer width With the gap after it.
local function column(cells, least, most)
  local width = least
  for _, cell in ipairs(cells) do
    width = math.max(width, vim.fn.strwidth(ui.one_line(cell[1])))
  end
  width = math.min(width, math.max(math.floor(most), 8))
  return vim.tbl_map(function(cell)
    return { ui.cell(cell[1], width) .. '  ', cell[2] }
  end, cells),
    width + 2
end

---@param run kanna.Run
local function run_status(run)
  local icon, group = highlights.run(run.status, run)
  return { icon .. ' ' .. run.label:gsub('^%u', string.lower), group }
end

--- A held run's words are the job's `standing` too, and stand there.
---@param job kanna.Job
local function status(job)
  local run = job.lastRun
  if not run then
    return { '– no run', 'KannaMuted' }
  elseif run.resumesAt then
    return { '○ queued', 'KannaMuted' }
  elseif job.attention and not run.attention then
    return { run_status(run)[1] .. ' !', 'KannaWaiting' }
  end
  return run_status(run)
end

--- Nothing fires without a host, so no countdown runs either.
---@param job kanna.Job
local function next_fire(job)
  if job.paused then
    return { 'paused', 'KannaWaiting' }
  elseif connection.status ~= 'connected' then
    return { 'offline', 'KannaMuted' }
  elseif job.standing then
    return { job.standing, 'KannaWaiting' }
  end
  return { job.nextFire and 'next ' .. time.countdown(job.nextFire) or job.kind }
end

---@param job kanna.Job
local function title(job)
  return { job.name and job.name .. ': ' .. job.title or job.title }
end

--- Each job's status, next fire and title.
---@param jobs kanna.Job[]
---@param width integer
---@param share number Of the room left, for the titles.
---@return kanna.Line[] lines
---@return integer room What is left of `width`.
local function heads(jobs, width, share)
  local statuses, status_cells = column(vim.tbl_map(status, jobs), 11, 20)
  local fires, fire_cells = column(vim.tbl_map(next_fire, jobs), NEXT_CELLS, 48)
  local room = width - status_cells - fire_cells
  local titles, title_cells = column(vim.tbl_map(title, jobs), 1, room * share)
  local lines = {}
  for index in ipairs(jobs) do
    lines[index] = { statuses[index], fires[index], titles[index] }
  end
  return lines, room - title_cells
end

--- For the narrow window above the composer.
---@param jobs kanna.Job[]
---@param width integer
---@return kanna.Row[]
function M.brief(jobs, width)
  local lines, room = heads(jobs, width, 0.6)
  local rows = {}
  for index, job in ipairs(jobs) do
    table.insert(lines[index], { ui.one_line(job.description, math.max(room, 2)), 'KannaMuted' })
    rows[index] = { line = lines[index], item = job }
  end
  return rows
end

--- What needs saying about a job beyond its row.
---@param job kanna.Job
---@return kanna.Line
local function remarks(job)
  local line = {}
  for _, remark in ipairs({
    { job.pausedReason, 'KannaWaiting' },
    {
      job.fileChanged and vim.fs.basename(job.file) .. ' has changed since it was applied',
      'KannaWaiting',
    },
    { job.lastSummary, 'KannaMuted' },
  }) do
    table.insert(line, remark[1] and { '    ' .. ui.one_line(remark[1]), remark[2] } or nil)
  end
  return line
end

---@param jobs kanna.Job[] In the order of their projects.
---@param width integer
---@return kanna.Row[]
function M.by_project(jobs, width)
  local lines, room = heads(jobs, width, 0.35)
  local schedules = column(
    vim.tbl_map(function(job)
      return { job.description }
    end, jobs),
    1,
    room * 0.4
  )
  local rows, project = {}, nil
  for index, job in ipairs(jobs) do
    if job.project ~= project then
      project = job.project
      local heading = { { ui.one_line(vim.fn.fnamemodify(project, ':~')), 'KannaTitle' } }
      vim.list_extend(rows, #rows > 0 and { { line = {} } } or {})
      table.insert(rows, { line = heading })
    end
    local facts = { ui.cell(job.mode, 6), job.id, ui.one_line(job.spend.text) }
    local line = { { '  ' }, unpack(lines[index]) }
    vim.list_extend(line, { schedules[index], { table.concat(facts, '  '), 'KannaMuted' } })
    table.insert(rows, { line = line, item = job })
    local more = remarks(job)
    table.insert(rows, #more > 0 and { line = more } or nil)
  end
  return rows
end

---@param runs kanna.Run[]
---@param names_jobs boolean
---@return kanna.Row[]
function M.runs(runs, names_jobs)
  local statuses = column(vim.tbl_map(run_status, runs), 11, 48)
  local jobs = column(
    vim.tbl_map(function(run)
      return { ui.in_project(run.project, run.jobName or run.jobTitle), 'KannaUser' }
    end, runs),
    1,
    36
  )
  local rows = {}
  for index, run in ipairs(runs) do
    local took = run.startedAt
      and run.finishedAt
      and time.span(time.parse(run.finishedAt) - time.parse(run.startedAt))
    local facts = {}
    vim.list_extend(facts, { run.late and 'late' or nil })
    vim.list_extend(facts, { run.usage.inputTokens > 0 and run.usage.text or nil })
    local line = {
      { os.date('%F %T  ', math.floor(time.parse(run.scheduledAt))), 'KannaMuted' },
      statuses[index],
      { ui.cell(run.count > 1 and run.count .. '×' or took or '', 8) },
      names_jobs and jobs[index] or { '' },
      { ui.one_line(run.result or '') },
      {
        #run.warnings > 0 and '  ' .. ui.one_line(table.concat(run.warnings, ' ')) or '',
        'KannaWaiting',
      },
      { '  ' .. table.concat(facts, ' · '), 'KannaMuted' },
    }
    rows[index] = { line = line, item = run }
  end
  return rows
end

return M
