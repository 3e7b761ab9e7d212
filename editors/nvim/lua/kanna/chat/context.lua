--- `:Kanna add`: what is in the editor goes along with the next message.
local chats = require('kanna.chat')
local config = require('kanna.config')
local ui = require('kanna.ui')

local M = {}

local CLIPBOARD_READERS = {
  { 'pngpaste', '-' },
  { 'wl-paste', '--type', 'image/png' },
  { 'xclip', '-selection', 'clipboard', '-target', 'image/png', '-out' },
}

---@param path string
local function short(path)
  return vim.fs.relpath(config.project(), path) or path
end

---@param items vim.quickfix.entry[]
---@param label string
---@return kanna.Attachment?
local function listing(items, label)
  local lines = vim.tbl_map(function(item)
    local name = item.bufnr > 0 and short(vim.api.nvim_buf_get_name(item.bufnr))
    local kind = item.type ~= '' and item.type .. ': ' or ''
    return name and ('%s:%d:%d: %s%s'):format(name, item.lnum, item.col, kind, item.text)
      or item.text
  end, items)
  return #lines > 0
      and { label = ('%s (%d)'):format(label, #lines), text = table.concat(lines, '\n') }
    or nil
end

--- The buffer of the file being edited, also while the cursor is in the chat.
---@return integer?
local function file_buffer()
  local wins = { 0, vim.fn.win_getid(vim.fn.winnr('#')), unpack(vim.api.nvim_tabpage_list_wins(0)) }
  return vim.iter(wins):map(vim.api.nvim_win_get_buf):find(function(buf)
    return vim.bo[buf].buftype == '' and vim.api.nvim_buf_get_name(buf) ~= ''
  end)
end

---@type table<string, fun(buf: integer?): kanna.Attachment?>
local sources = {}

--- As the buffer has it, which may not be saved.
function sources.file(buf)
  return buf
    and {
      label = short(vim.api.nvim_buf_get_name(buf))
        .. (vim.bo[buf].modified and ' (unsaved)' or ''),
      text = table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true), '\n'),
    }
end

function sources.diagnostics(buf)
  return listing(vim.diagnostic.toqflist(vim.diagnostic.get(buf)), 'diagnostics')
end

function sources.quickfix()
  return listing(vim.fn.getqflist(), 'quickfix')
end

function sources.image()
  for _, command in ipairs(CLIPBOARD_READERS) do
    local read = vim.fn.executable(command[1]) == 1 and vim.system(command):wait(3000)
    if read and read.code == 0 and vim.startswith(read.stdout, '\137PNG') then
      return { label = 'image', mediaType = 'image/png', data = vim.base64.encode(read.stdout) }
    end
  end
end

local MISSING = {
  file = 'No file is open',
  diagnostics = 'There are no diagnostics',
  quickfix = 'The quickfix list is empty',
  image = 'No image is on the clipboard. Reading one takes pngpaste, wl-paste or xclip',
}

M.WORDS = { 'diagnostics', 'file', 'image', 'nothing', 'quickfix' }

---@param source? string One of `WORDS`.
function M.add(source)
  source = source or 'file'
  local attachment = sources[source] and sources[source](file_buffer())
  if sources[source] and not attachment then
    return ui.notify(MISSING[source])
  end
  chats.reveal(function()
    chats.set_attachments(
      attachment and vim.list_extend(chats.session().attachments, { attachment }) or {}
    )
  end)
end

return M
