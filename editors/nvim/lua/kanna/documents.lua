--- Keeps composers and `*.kanna` files attached to the LSP client, across reconnections.
local config = require('kanna.config')
local connection = require('kanna.connection')
local events = require('kanna.events')
local mistakes = require('kanna.mistakes')
local ui = require('kanna.ui')

local M = {}

local COMPLETION_PLUGINS = { 'blink.cmp', 'cmp', 'mini.completion', 'coq' }

local group = vim.api.nvim_create_augroup('kanna.documents', {})

---@type table<integer, true>
local buffers = {}

---@type table<integer, boolean>
local watched = {}

--- Asked while typing, since such plugins tend to load on the first `InsertEnter`.
local function opens_own_menu()
  local wanted = config.get().completion
  if wanted ~= nil then
    return wanted
  end
  return not vim.iter(COMPLETION_PLUGINS):any(function(name)
    return package.loaded[name] ~= nil
  end)
end

--- The server knows what fits after any word of a command or a path's `@`, trigger character or not.
local function complete()
  local typed = ' ' .. vim.api.nvim_get_current_line():sub(1, vim.fn.col('.') - 1)
  local is_known = typed:match('^%s*/') or typed:match('%s@%S*$')
  if is_known and vim.startswith(vim.api.nvim_get_mode().mode, 'i') and opens_own_menu() then
    if not vim.o.completeopt:find('noselect') and not vim.o.completeopt:find('noinsert') then
      -- Otherwise the first item would be inserted in the middle of the user's typing.
      vim.bo.completeopt = 'menuone,noselect,popup'
    end
    vim.lsp.completion.get()
  end
end

--- Once a buffer has been edited with no client attached, Neovim 0.12 never sends its changes again,
--- also to a later client. From then on we do.
---@param buf integer
local function keep_in_sync(buf)
  if watched[buf] then
    return
  end
  local is_forgotten = false
  watched[buf] = vim.api.nvim_buf_attach(buf, false, {
    on_lines = function(_, _, version)
      local client = vim.lsp.get_clients({ bufnr = buf, name = 'kanna' })[1]
      is_forgotten = is_forgotten or not client
      if client and is_forgotten then
        local text = table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true), '\n') .. '\n'
        vim.lsp.util.buf_versions[buf] = version
        client:notify('textDocument/didChange', {
          textDocument = { uri = vim.uri_from_bufnr(buf), version = version },
          contentChanges = { { text = text } },
        })
      end
    end,
    on_detach = function()
      watched[buf] = nil
    end,
  })
end

---@param buf integer
function M.attach(buf)
  local is_new = not buffers[buf]
  buffers[buf] = true
  vim.api.nvim_clear_autocmds({ group = group, buffer = buf })
  vim.api.nvim_create_autocmd('InsertCharPre', {
    group = group,
    buffer = buf,
    callback = ui.throttled(30, complete),
  })
  if connection.client then
    vim.lsp.buf_attach_client(buf, connection.client.id)
  elseif is_new then
    -- A file that is only read again must not bring back a host that the user stopped.
    connection.connect()
  end
end

---@param buf integer
function M.detach(buf)
  buffers[buf] = nil
  if connection.client and vim.lsp.buf_is_attached(buf, connection.client.id) then
    vim.lsp.buf_detach_client(buf, connection.client.id)
  end
end

---@param uri string
---@return boolean
function M.holds(uri)
  return vim.iter(pairs(buffers)):any(function(buf)
    return vim.api.nvim_buf_is_loaded(buf)
      and vim.uri_to_fname(uri) == vim.api.nvim_buf_get_name(buf)
  end)
end

--- By default Neovim shows only a sign, and only after Insert mode. A message is written and sent
--- without leaving that mode.
---@param client vim.lsp.Client
local function show_diagnostics_while_typing(client)
  local own = vim.diagnostic.config() or {}
  vim.diagnostic.config({
    update_in_insert = true,
    [mistakes.HANDLER] = not (own.virtual_text or own.virtual_lines) or nil,
  }, vim.lsp.diagnostic.get_namespace(client.id))
end

events.on('connected', function()
  show_diagnostics_while_typing(connection.client)
  for buf in pairs(buffers) do
    if vim.api.nvim_buf_is_loaded(buf) then
      vim.lsp.buf_attach_client(buf, connection.client.id)
    else
      buffers[buf] = nil
    end
  end
end)

events.on('attached', function(buf, client)
  keep_in_sync(buf)
  vim.lsp.completion.enable(true, client.id, buf, {
    -- In a narrow window, the room for a word such as "Keyword" is better spent on the description.
    convert = function()
      return { kind = '' }
    end,
  })
  if config.get().inlay_hints then
    vim.lsp.inlay_hint.enable(true, { bufnr = buf })
  end
end)

-- Once a buffer has been edited, Neovim 0.12 ignores the server's request to refresh its lenses.
events.on('stale_lenses', function()
  local lenses = vim.lsp.codelens
  for buf in pairs(lenses.is_enabled and buffers or {}) do
    if vim.api.nvim_buf_is_loaded(buf) and lenses.is_enabled({ bufnr = buf }) then
      lenses.enable(false, { bufnr = buf })
      lenses.enable(true, { bufnr = buf })
    end
  end
end)

events.on('diagnostics', function(params, context)
  if M.holds(params.uri) then
    vim.lsp.handlers['textDocument/publishDiagnostics'](nil, params, context)
  end
end)

return M
