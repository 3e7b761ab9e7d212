--- What jobs found in ordinary files, as diagnostics with a code action.
---
--- Neovim asks only attached clients for code actions. Attaching the real one would send it every
--- keystroke and offer it for hover and completion. So these buffers get a small in-process
--- server that has code actions alone, and passes them on.
local connection = require('kanna.connection')
local documents = require('kanna.documents')
local events = require('kanna.events')
local wire = require('kanna.wire')

local client_id ---@type integer?

---@param dispatchers vim.lsp.rpc.Dispatchers
---@return vim.lsp.rpc.PublicClient
local function serve(dispatchers)
  local closed, last_id = false, 0
  local function close()
    if not closed then
      closed = true
      dispatchers.on_exit(0, 0)
    end
  end
  return {
    request = function(method, params, callback, on_reply)
      last_id = last_id + 1
      local id = last_id
      local function reply(err, result)
        if on_reply then
          on_reply(id)
        end
        callback(err and vim.lsp.rpc_response_error(-32603, err.message), result, id)
      end
      if method == 'initialize' then
        local real = connection.client.server_capabilities
        reply(nil, {
          capabilities = {
            positionEncoding = real.positionEncoding,
            codeActionProvider = true,
            executeCommandProvider = real.executeCommandProvider,
          },
        })
      elseif method == 'workspace/executeCommand' then
        wire.execute(params)
        reply()
      elseif method == 'textDocument/codeAction' and connection.client then
        connection.request(method, params, reply)
      else
        reply()
      end
      return true, id
    end,
    notify = function(method)
      if method == 'exit' then
        close()
      end
      return true
    end,
    is_closing = function()
      return closed
    end,
    terminate = close,
  }
end

---@param buf integer
local function attach_if_marked(buf)
  local namespace = client_id and vim.lsp.diagnostic.get_namespace(client_id)
  if namespace and vim.api.nvim_buf_is_loaded(buf) then
    if next(vim.diagnostic.count(buf, { namespace = namespace })) then
      vim.lsp.buf_attach_client(buf, client_id)
    end
  end
end

events.on('diagnostics', function(params)
  local is_empty = #params.diagnostics == 0
  if is_empty and not client_id then
    return
  end
  if not is_empty and (documents.holds(params.uri) or not vim.startswith(params.uri, 'file:')) then
    return
  end
  client_id = vim.lsp.start({ name = 'kanna-findings', cmd = serve }, { attach = false })
  local method = 'textDocument/publishDiagnostics'
  vim.lsp.handlers[method](nil, params, { method = method, client_id = client_id })
  if not is_empty then
    attach_if_marked(vim.uri_to_bufnr(params.uri))
  end
end)

-- The host publishes again those that still stand.
events.on('connected', function()
  if client_id then
    vim.diagnostic.reset(vim.lsp.diagnostic.get_namespace(client_id))
  end
end)

vim.api.nvim_create_autocmd('BufEnter', {
  group = vim.api.nvim_create_augroup('kanna.findings', {}),
  callback = function(event)
    attach_if_marked(event.buf)
  end,
})
