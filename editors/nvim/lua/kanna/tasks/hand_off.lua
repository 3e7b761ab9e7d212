--- `:Kanna task`: a task of what is typed, selected, or wrong on the cursor's line.
local config = require('kanna.config')
local selection = require('kanna.selection')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

local MARKERS = { 'TODO', 'FIXME', 'XXX', 'HACK' }

---@param line string
---@return string? text What the comment asks for.
local function todo_in(line)
  for _, marker in ipairs(MARKERS) do
    local rest = line:match('%f[%w_]' .. marker .. '%f[^%w_](.*)')
    if rest then
      return vim.trim(
        (rest:gsub('^%b()', ''):gsub('^[:%s-]*', ''):gsub('%*/%s*$', ''):gsub('%-%->%s*$', ''))
      )
    end
  end
end

--- Its text ends in the place, so that no quoted word can pass for an option.
---@return string? text
---@return kanna.Attachment[]? attachments
local function at_cursor()
  local row, name = vim.fn.line('.'), vim.api.nvim_buf_get_name(0)
  local problem = vim.diagnostic.get(0, { lnum = row - 1 })[1]
  local what = problem and problem.message or todo_in(vim.fn.getline('.'))
  if not what or vim.bo.buftype ~= '' then
    return nil, nil
  end
  local place = ('%s:%d'):format(vim.fs.relpath(config.project(), name) or name, row)
  local quoted = what ~= '' and (' “%s”'):format(ui.one_line(what, 120)) or ''
  return ('%s%s in %s'):format(problem and 'Fix' or 'Do the TODO', quoted, place),
    {
      { label = place, text = selection.quote(row, row) },
      problem and { label = 'diagnostic', text = place .. ': ' .. problem.message } or nil,
    }
end

local function create(params)
  wire.create_task(params, function(made)
    ui.notify(
      table.concat({ 'The task has started. See :Kanna tasks', unpack(made.warnings) }, '\n')
    )
  end, function(_, field)
    local function allowing(level)
      return ui.item(level, create, vim.tbl_extend('force', params, { permissions = level }))
    end
    return field == 'permissions'
      and ui.menu('What may this task do?', { allowing('edit'), allowing('auto') })
  end)
end

---@param text? string
---@param call vim.api.keyset.create_user_command.command_args
function M.start(text, call)
  local project, draft, attachments = config.project(), nil, nil
  if call.range > 0 then
    attachments = { { label = 'selection', text = selection.quote(call.line1, call.line2) } }
  elseif not text then
    draft, attachments = at_cursor()
  end
  local function send(typed)
    create({ project = project, text = typed, attachments = attachments })
  end
  if text then
    send(text)
  else
    ui.input('Task', draft or '', send)
  end
end

return M
