--- Shows diagnostics below their lines, wrapped. Neovim's own virtual lines are cut at the window's
--- edge, which in a sidebar hides the advice at the end of a message.
local M = { HANDLER = 'kanna/lines' }

local namespace = vim.api.nvim_create_namespace('kanna.mistakes')
local GROUPS = { 'DiagnosticError', 'DiagnosticWarn', 'DiagnosticInfo', 'DiagnosticHint' }

--- That of the narrowest window that shows the buffer.
---@param buf integer
local function text_width(buf)
  local width = vim.o.columns
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    local info = vim.fn.getwininfo(win)[1]
    width = math.min(width, info.width - info.textoff)
  end
  return width
end

---@param text string
---@param width integer
---@return string[]
local function wrapped(text, width)
  local lines = { '└' }
  for word in text:gmatch('%S+') do
    if vim.api.nvim_strwidth(lines[#lines] .. ' ' .. word) > width then
      table.insert(lines, ' ')
    end
    lines[#lines] = lines[#lines] .. ' ' .. word
  end
  return lines
end

local function hide(_, buf)
  if vim.api.nvim_buf_is_valid(buf) then
    vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  end
end

---@param buf integer
---@param diagnostics vim.Diagnostic[]
local function show(_, buf, diagnostics)
  if not vim.api.nvim_buf_is_loaded(buf) then
    return
  end
  local width = text_width(buf)
  for _, diagnostic in ipairs(diagnostics) do
    local lines = vim.tbl_map(function(line)
      return { { line, GROUPS[diagnostic.severity] } }
    end, wrapped(diagnostic.message, width))
    local mark = { virt_lines = lines, strict = false }
    vim.api.nvim_buf_set_extmark(buf, namespace, diagnostic.lnum, 0, mark)
  end
end

vim.diagnostic.handlers[M.HANDLER] = { show = show, hide = hide }

return M
