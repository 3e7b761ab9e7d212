--- The server's buttons. Some first ask for what only the user knows.
local events = require('kanna.events')
local state = require('kanna.state')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

local COMMANDS = wire.COMMANDS
local FILES_NAMED = 8

--- By command: what happens in place of a plain press.
---@type table<string, fun(action: lsp.Command)>
local dialogs = {}

---@param ask fun(action: lsp.Command, change: kanna.Change)
local function about_change(ask)
  return function(action)
    wire.get_change({ changeId = action.arguments[1].changeId, brief = true }, function(result)
      ask(action, result.change)
    end)
  end
end

---@param change kanna.Change
local function file_names(change)
  local names = vim.tbl_map(function(file)
    return file.path
  end, vim.list_slice(change.files, 1, FILES_NAMED))
  local rest = change.fileCount - #names
  return table.concat(names, ', ') .. (rest > 0 and (' and %d more'):format(rest) or '')
end

---@param change kanna.Change
---@return table<string, integer> buffers By the file's name in the change.
local function unsaved_buffers(change)
  local modified, unsaved = {}, {}
  for _, info in ipairs(vim.fn.getbufinfo({ bufmodified = 1 })) do
    modified[vim.fn.resolve(info.name)] = info.bufnr
  end
  for _, file in ipairs(change.files) do
    for _, name in ipairs({ file.path, file.oldPath }) do
      unsaved[name] = modified[vim.fs.joinpath(change.root, name)]
    end
  end
  return unsaved
end

--- Only saved edits are merged with a change.
---@param action lsp.Command
---@param change kanna.Change
local function save_and_press(action, change)
  local unsaved = unsaved_buffers(change)
  if not next(unsaved) then
    return wire.execute(action)
  end
  local names = table.concat(vim.tbl_keys(unsaved), ', ')
  ui.confirm('Unsaved: ' .. names, 'Save and ' .. action.title:lower(), function()
    for _, buf in pairs(unsaved) do
      vim.api.nvim_buf_call(buf, vim.cmd.write)
    end
    wire.execute(action)
  end)
end

dialogs[COMMANDS.apply] = about_change(function(action, change)
  if not change.applyWarning then
    return save_and_press(action, change)
  end
  ui.confirm(change.applyWarning, action.title .. ' anyway', function()
    save_and_press(action, change)
  end)
end)

dialogs[COMMANDS.undo] = about_change(function(action, change)
  if change.isolated then
    return save_and_press(action, change)
  end
  local question = "Undo all that turn's edits, yours too, to %s?"
  ui.confirm(question:format(file_names(change)), action.title, function()
    save_and_press(action, change)
  end)
end)

dialogs[COMMANDS.discard] = about_change(function(action, change)
  ui.confirm(('Discard "%s"?'):format(ui.one_line(change.title, 60)), action.title, function()
    wire.execute(action)
  end)
end)

dialogs[COMMANDS.publish] = about_change(function(action, change)
  local function publish()
    ui.notify('Publishing…')
    wire.execute(action)
  end
  if not change.publishWarning then
    return publish()
  end
  ui.confirm(change.publishWarning, 'Publish anyway', publish)
end)

dialogs[COMMANDS.update] = function(action)
  wire.execute(action, function()
    ui.notify('Updating the change. The result will await your review')
  end)
end

dialogs[COMMANDS.branch] = function(action)
  vim.ui.input({ prompt = 'Branch (empty to have one chosen): ' }, function(typed)
    local name = typed and typed:match('%S.*')
    local params = { changeId = action.arguments[1].changeId, name = name }
    return typed
      and wire.branch_change(params, function(result)
        ui.notify('Made the branch ' .. ui.one_line(result.branch))
      end)
  end)
end

--- A request that the host refused. The next prompt starts with it.
local refused = ''

dialogs[COMMANDS.ask] = function(action)
  ui.input('What should be different', refused, function(text)
    refused = ''
    events.emit('asked_for_changes')
    local argument = vim.tbl_extend('force', action.arguments[1], { text = text })
    wire.execute({ command = action.command, arguments = { argument } }, nil, function()
      refused = text
    end)
  end)
end

dialogs[COMMANDS.remove] = function(action)
  local job = state.jobs[action.arguments[1].jobId]
  if not job then
    return wire.execute(action)
  end
  local function removing(label, stop)
    return ui.item(label, wire.remove_job, { jobId = job.id, stop = stop })
  end
  local menu = M.find(job.actions, 'stop')
      and {
        removing('Remove, and stop its run', true),
        removing('Remove, but let its run finish', false),
      }
    or { removing('Remove', false) }
  table.insert(menu, ui.item('Cancel', function() end))
  ui.menu(('Remove "%s"?'):format(ui.one_line(job.name or job.title, 60)), menu)
end

---@param action lsp.Command
function M.press(action)
  return (dialogs[action.command] or wire.execute)(action)
end

---@param actions lsp.Command[]
---@param name string A key of `wire.COMMANDS`.
---@return lsp.Command?
function M.find(actions, name)
  return vim.iter(actions):find(function(action)
    return action.command == COMMANDS[name]
  end)
end

--- For a key, which is bound also where its button is not on offer.
---@param actions lsp.Command[]
---@param name string A key of `wire.COMMANDS`.
function M.press_named(actions, name)
  local action = M.find(actions, name)
  if action then
    M.press(action)
  else
    ui.notify(('There is no "%s" here'):format(name))
  end
end

---@param actions lsp.Command[]
---@param pressed? fun()
---@return kanna.MenuItem[]
function M.menu(actions, pressed)
  return vim.tbl_map(function(action)
    return ui.item(action.title, function()
      M.press(action)
      return pressed and pressed()
    end)
  end, actions)
end

return M
