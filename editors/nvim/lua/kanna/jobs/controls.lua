--- The keys on a job's row, wherever it is shown.
local actions = require('kanna.actions')
local bottom = require('kanna.bottom')
local events = require('kanna.events')
local keys = require('kanna.keys')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

---@type table<string, fun(job: kanna.Job)>
local controls = {}

function controls.pause(job)
  local toggle = job.paused and wire.resume_job or wire.pause_job
  toggle({ jobId = job.id })
end

function controls.run(job)
  wire.run_job({ jobId = job.id })
end

function controls.edit(job)
  events.emit('compose', job.chatId, job.editLine)
end

function controls.remove(job)
  actions.press_named(job.actions, 'remove')
end

function controls.stop(job)
  actions.press_named(job.actions, 'stop')
end

function controls.runs(job)
  events.emit('show_runs', job.id)
end

function controls.open_chat(job)
  events.emit('show_chat', job.chatId)
end

---@param job kanna.Job
local function show_notes(job)
  local buf = ui.view('kanna-notes', function() end)
  ui.write(
    buf,
    0,
    -1,
    vim.tbl_map(function(line)
      return { { line } }
    end, ui.split(job.notes))
  )
  keys.bind(buf, { { 'back', '<Cmd>Kanna jobs<CR>' }, { 'close', '<Cmd>close<CR>' } })
  bottom.enter(
    buf,
    'Notes of ' .. ui.one_line(job.name or job.title, 40),
    keys.hints({ 'back', 'jobs' }, { 'close', 'close' })
  )
  ui.set_options(0, { wrap = true })
end

function controls.actions(job)
  local menu = actions.menu(job.actions)
  table.insert(menu, ui.item('Edit', controls.edit, job))
  table.insert(menu, job.notes and ui.item('Read its notes', show_notes, job))
  ui.menu(('%s: %s'):format(job.title, job.description), menu)
end

---@param jobs kanna.Table
---@return kanna.Binding[]
function M.bindings(jobs)
  local bindings = vim.tbl_map(function(name)
    return { name, jobs:on_item(controls[name]) }
  end, { 'actions', 'pause', 'run', 'stop', 'edit', 'remove', 'runs', 'open_chat' })
  return vim.list_extend(bindings, { { 'close', '<Cmd>close<CR>' } })
end

return M
