--- The life of the one LSP client: starting it, requests that wait for it, and reconnecting.
local config = require('kanna.config')
local events = require('kanna.events')
local ui = require('kanna.ui')

local M = {}

local FIRST_RETRY_MS, SLOWEST_RETRY_MS = 250, 30000
-- A host that dies sooner than this after starting is retried ever more slowly.
local STABLE_MS = 10000

--- `stopped` is what the user asked for, and only the user ends it.
---@type 'disconnected'|'connecting'|'connected'|'reconnecting'|'stopped'
M.status = 'disconnected'

---@type vim.lsp.Client?
M.client = nil

--- What `kanna.wire` adds to the client's configuration.
M.protocol = { capabilities = {}, handlers = {} }

---@alias kanna.Reply fun(err: { message: string, data: any, lost: boolean? }?, result: any)

---@type { method: string, params: table, reply: kanna.Reply }[]
local unanswered = {}
local folders = {} ---@type table<string, true>
local process ---@type vim.lsp.rpc.PublicClient?
local retry_ms, connected_at = FIRST_RETRY_MS, 0
local retry_timer = assert(vim.uv.new_timer())
local start

local function set_status(status)
  M.status = status
  events.emit('connection')
end

local function dispatch(request)
  M.client:request(request.method, request.params, function(err, result)
    for index, each in ipairs(unanswered) do
      if each == request then
        table.remove(unanswered, index)
        request.reply(err, result)
        return
      end
    end
  end)
end

---@param reason string
local function on_end(reason)
  local was = M.status
  process, M.client = nil, nil
  if was == 'connected' and vim.uv.now() - connected_at > STABLE_MS then
    retry_ms = FIRST_RETRY_MS
  end
  if was == 'connected' or was == 'reconnecting' then
    retry_timer:start(retry_ms, 0, vim.schedule_wrap(start))
    retry_ms = math.min(retry_ms * 2, SLOWEST_RETRY_MS)
    set_status('reconnecting')
  elseif was == 'connecting' then
    set_status('disconnected')
  end
  local failed = unanswered
  unanswered = {}
  for _, request in ipairs(failed) do
    request.reply({ message = reason, lost = true })
  end
  if was == 'connecting' then
    ui.error(reason)
  end
end

--- Neovim reports a lost server as a crash and a refused `initialize` as a stack trace. For us
--- both are ordinary, so we stand between its client and the process.
---@param dispatchers vim.lsp.rpc.Dispatchers
---@return vim.lsp.rpc.PublicClient
local function spawn(dispatchers)
  local cmd = config.get().cmd
  local reason = ('%s ended without an answer. Try :checkhealth kanna'):format(cmd[1])
  local rpc
  rpc = vim.lsp.rpc.start(
    cmd,
    vim.tbl_extend('force', dispatchers, {
      on_exit = function()
        dispatchers.on_exit(0, 0)
        vim.schedule(function()
          -- `:lsp restart` has started the next one by now.
          return process == rpc and on_end(reason)
        end)
      end,
    })
  )
  process = rpc
  local request = rpc.request
  rpc.request = function(method, params, callback, ...)
    if method == 'shutdown' then
      M.stay_away()
    end
    if method ~= 'initialize' then
      return request(method, params, callback, ...)
    end
    return request(method, params, function(err, result)
      if err then
        reason = err.message
        rpc.terminate()
      else
        reason = 'The connection to the host was lost'
        callback(nil, result)
      end
    end, ...)
  end
  return rpc
end

---@param client vim.lsp.Client
local function on_init(client)
  M.client, connected_at = client, vim.uv.now()
  local wanted = folders
  folders = { [client.root_dir] = true }
  vim.iter(pairs(wanted)):each(M.add_project)
  set_status('connected')
  local waiting = vim.list_slice(unanswered)
  events.emit('connected')
  vim.iter(waiting):each(dispatch)
end

function start()
  if process or M.status == 'stopped' then
    return
  end
  retry_timer:stop()
  local program = config.get().cmd[1]
  if vim.fn.executable(program) == 0 then
    return on_end(('%s is not installed or not on PATH. See :help kanna-install'):format(program))
  end
  vim.lsp.start({
    name = 'kanna',
    cmd = spawn,
    root_dir = config.project(),
    capabilities = M.protocol.capabilities,
    -- The server may be on another machine, as with a `cmd` that starts with ssh.
    init_options = { timezone = require('kanna.time').zone() or vim.NIL },
    handlers = M.protocol.handlers,
    on_init = on_init,
    on_attach = function(client, buf)
      events.emit('attached', buf, client)
    end,
    get_language_id = function()
      return 'kanna'
    end,
  }, {
    attach = false,
    reuse_client = function()
      return false
    end,
  })
end

--- Connect now, also after the host was stopped.
function M.connect()
  if process then
    return
  end
  if M.status ~= 'reconnecting' then
    set_status('connecting')
  end
  start()
end

--- When this connection ends, make no new one until the user acts.
function M.stay_away()
  retry_timer:stop()
  set_status('stopped')
end

--- Connects if need be. `reply` is called exactly once, also if the connection drops.
---@param method string
---@param params table
---@param reply kanna.Reply
function M.request(method, params, reply)
  local request = { method = method, params = params, reply = reply }
  table.insert(unanswered, request)
  if M.client then
    dispatch(request)
  else
    M.connect()
  end
end

--- Tell the host that we work in this project too, so that its pop-ups and findings come here.
---@param folder string
function M.add_project(folder)
  local is_new = not folders[folder]
  folders[folder] = true
  if is_new and M.client then
    M.client:notify('workspace/didChangeWorkspaceFolders', {
      event = { added = { { uri = vim.uri_from_fname(folder), name = folder } }, removed = {} },
    })
  end
end

return M
