--- The only module that knows the names of the `kanna/*` methods. See spec/protocol.md.
local connection = require('kanna.connection')
local events = require('kanna.events')
local ui = require('kanna.ui')

local M = {}

M.VERSION = 1

--- The server's commands that have a key or a question of their own here.
M.COMMANDS = {
  dismiss = 'kanna.inbox.dismiss',
  stop = 'kanna.job.stop',
  remove = 'kanna.job.remove',
  apply = 'kanna.change.apply',
  undo = 'kanna.change.revert',
  discard = 'kanna.change.discard',
  publish = 'kanna.change.publish',
  branch = 'kanna.change.branch',
  ask = 'kanna.change.ask',
  update = 'kanna.change.update',
  run_task = 'kanna.task.run',
  stop_task = 'kanna.task.stop',
  dismiss_task = 'kanna.task.dismiss',
}

--- JSON's null arrives as `vim.NIL`, which is true in a condition.
local function without_nulls(value)
  if value == vim.NIL then
    return nil
  end
  if type(value) == 'table' then
    for key, each in pairs(value) do
      value[key] = without_nulls(each)
    end
  end
  return value
end

--- An error is shown. `failed` is for what the caller must undo.
---@param method string
---@param options? { quiet_when_lost: boolean }
---@return fun(params: table, done?: fun(result: table), failed?: fun(reason?: string, field?: string))
local function request(method, options)
  return function(params, done, failed)
    connection.request(method, next(params) and params or vim.empty_dict(), function(err, result)
      if err then
        if not (err.lost and options and options.quiet_when_lost) then
          ui.error(err.message)
        end
        local data = type(err.data) == 'table' and err.data or {}
        return failed and failed(data.reason, data.field)
      end
      return done and done(without_nulls(result))
    end)
  end
end

M.create_chat = request('kanna/chat/create')
M.list_chats = request('kanna/chat/list')
M.open_chat = request('kanna/chat/open')
M.get_chat = request('kanna/chat/get')
M.search_chats = request('kanna/chat/search')
M.fork_chat = request('kanna/chat/fork')
M.chat_history = request('kanna/chat/history')
M.send = request('kanna/chat/send')
M.answer = request('kanna/chat/answer')
M.cancel = request('kanna/chat/cancel')
M.update_chat = request('kanna/chat/update')
M.delete_chat = request('kanna/chat/delete')
M.pause_job = request('kanna/job/pause')
M.resume_job = request('kanna/job/resume')
M.run_job = request('kanna/job/run')
M.remove_job = request('kanna/job/remove')
M.list_runs = request('kanna/run/list')
M.list_changes = request('kanna/change/list')
M.get_change = request('kanna/change/get')
M.branch_change = request('kanna/change/branch')
M.list_tasks = request('kanna/task/list')
M.create_task = request('kanna/task/create')
M.dismiss = request('kanna/inbox/dismiss')
M.get_project = request('kanna/project/get')
M.trust_project = request('kanna/project/trust')
M.list_providers = request('kanna/provider/list')
M.list_models = request('kanna/provider/models')
M.host_status = request('kanna/host/status')

--- For what the user has not asked for. If the connection drops, they have lost nothing.
M.background = {
  list_chats = request('kanna/chat/list', { quiet_when_lost = true }),
  list_jobs = request('kanna/job/list', { quiet_when_lost = true }),
  list_inbox = request('kanna/inbox/list', { quiet_when_lost = true }),
  list_tasks = request('kanna/task/list', { quiet_when_lost = true }),
  list_runs = request('kanna/run/list', { quiet_when_lost = true }),
  list_providers = request('kanna/provider/list', { quiet_when_lost = true }),
}

--- It fails only when the chat or the connection is gone, and then so is the subscription.
---@param chat_id string
function M.close_chat(chat_id)
  connection.request('kanna/chat/close', { chatId = chat_id }, function() end)
end

local execute_command = request('workspace/executeCommand')

--- Press one of the server's buttons.
---@param action lsp.Command
---@param done? fun()
---@param failed? fun()
function M.execute(action, done, failed)
  execute_command({ command = action.command, arguments = action.arguments }, done, failed)
end

---@param chat_id string
function M.chat_uri(chat_id)
  return 'kanna://chat/' .. chat_id
end

---@param project string
function M.draft_uri(project)
  -- `vim.uri_encode` is for paths, and leaves `&` and `+` as they are.
  local encoded = project:gsub('[^%w/._-]', function(character)
    return ('%%%02X'):format(character:byte())
  end)
  return 'kanna://draft/new?project=' .. encoded
end

--- The version of the protocol that the connected server speaks.
---@return integer?
function M.server_version()
  return vim.tbl_get(connection.client.server_capabilities, 'experimental', 'kanna', 'version')
end

--- A handler that emits `event` with the named fields of its params.
---@param event kanna.Event
local function forward(event, ...)
  local fields = { ... }
  return function(_, params)
    params = without_nulls(params) or {}
    events.emit(event, params[fields[1]], params[fields[2]], params[fields[3]])
  end
end

connection.protocol = {
  capabilities = { experimental = { kanna = { version = M.VERSION } } },
  handlers = {
    ['kanna/chat/entry'] = forward('entry', 'chatId', 'entry'),
    ['kanna/chat/delta'] = forward('delta', 'chatId', 'entryId', 'text'),
    ['kanna/chat/changed'] = forward('chat', 'chat'),
    ['kanna/chat/removed'] = forward('chat_removed', 'chatId'),
    ['kanna/chat/show'] = forward('show_chat', 'chatId'),
    ['kanna/job/changed'] = forward('job', 'job'),
    ['kanna/job/removed'] = forward('job_removed', 'jobId'),
    ['kanna/run/changed'] = forward('run', 'run'),
    ['kanna/run/removed'] = forward('run_removed', 'runId', 'jobId'),
    ['kanna/run/show'] = forward('show_runs', 'jobId'),
    ['kanna/change/changed'] = forward('change', 'change'),
    ['kanna/change/show'] = forward('show_change', 'changeId'),
    ['kanna/task/changed'] = forward('stale_tasks'),
    ['kanna/inbox/changed'] = forward('stale_inbox'),
    ['kanna/inbox/show'] = forward('show_inbox'),
    ['kanna/host/stopping'] = function(_, params)
      if params.reason == 'stopped' then
        connection.stay_away()
      end
    end,
    ['window/showMessage'] = function(_, params)
      events.emit('popup', without_nulls(params))
    end,
    ['workspace/codeLens/refresh'] = function()
      events.emit('stale_lenses')
      return vim.NIL
    end,
    ['textDocument/publishDiagnostics'] = function(_, params, context)
      events.emit('diagnostics', params, context)
    end,
  },
}

return M
