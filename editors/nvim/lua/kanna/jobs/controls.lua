--- The keys on a job's row, wherever it is shown.
local actions = require('kanna.actions')
local events = require('kanna.events')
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
  ui.confirm(('Remove "%s"?'):format(ui.one_line(job.title, 60)), 'Remove', function()
    wire.remove_job({ jobId = job.id })
  end)
end

function controls.runs(job)
  events.emit('show_runs', job.id)
end

function controls.open_chat(job)
  events.emit('show_chat', job.chatId)
end

function controls.actions(job)
  local menu = actions.menu(job.actions)
  table.insert(menu, ui.item('Edit', controls.edit, job))
  ui.menu(('%s: %s'):format(job.title, job.description), menu)
end

---@param jobs kanna.Table
---@return kanna.Binding[]
function M.bindings(jobs)
  local bindings = vim.tbl_map(function(name)
    return { name, jobs:on_item(controls[name]) }
  end, { 'actions', 'pause', 'run', 'edit', 'remove', 'runs', 'open_chat' })
  return vim.list_extend(bindings, { { 'close', '<Cmd>close<CR>' } })
end

return M
