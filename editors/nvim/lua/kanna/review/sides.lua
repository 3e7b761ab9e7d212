--- The two sides of a changed file, as buffers in diff mode.
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

---@param buf integer
---@param text string
---@param path string
local function fill(buf, text, path)
  local lines = vim.split((text:gsub('\n$', '')), '\n', { plain = true })
  vim.bo[buf].modifiable = true
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, lines)
  vim.bo[buf].modifiable, vim.bo[buf].modified = false, false
  -- Not 'filetype': it would start language servers and linters on code that nobody has read yet.
  local filetype = vim.filetype.match({ filename = path }) or ''
  local language = vim.treesitter.language.get_lang(filetype)
  if language and vim.treesitter.language.add(language) then
    vim.treesitter.start(buf, language)
  else
    vim.bo[buf].syntax = filetype
  end
end

--- An empty buffer. It has no 'buftype', or the quickfix list would open files in other windows.
---@param name string
---@param on_read? fun()
---@return integer buf
function M.new_buffer(name, on_read)
  local buf = vim.fn.bufadd('kanna://review/' .. name)
  vim.api.nvim_create_autocmd('BufReadCmd', {
    buffer = buf,
    callback = function()
      local options = vim.bo[buf]
      options.swapfile, options.modeline, options.undolevels = false, false, -1
      options.bufhidden, options.modifiable = 'hide', false
      options.filetype = 'kanna-review'
      if on_read then
        on_read()
      end
    end,
  })
  return buf
end

--- Equal sides would hide a binary or huge file, or a new mode. Git's own account stands in.
---@param file kanna.ChangedFile
---@param got { before: string?, after: string?, diff: string }
local function texts(file, got)
  local before = got.before or file.status == 'added' and ''
  local after = got.after or file.status == 'deleted' and ''
  if before and after and before ~= after then
    return before, after
  end
  return '', got.diff
end

---@param change_id string
---@param file kanna.ChangedFile
---@param buffers { before: integer, after: integer }
---@param done fun()
function M.load(change_id, file, buffers, done)
  wire.get_change({ changeId = change_id, path = file.path }, function(got)
    if vim.api.nvim_buf_is_valid(buffers.before) and vim.api.nvim_buf_is_loaded(buffers.after) then
      vim.fn.bufload(buffers.before)
      local before, after = texts(file, got)
      fill(buffers.before, before, file.oldPath or file.path)
      fill(buffers.after, after, file.path)
      done()
    end
  end)
end

--- Compare what two windows show, from the first difference.
---@param left integer
---@param right integer
function M.compare(left, right)
  vim.api.nvim_win_call(right, function()
    vim.cmd('diffoff!')
    vim.api.nvim_win_call(left, vim.cmd.diffthis)
    vim.cmd.diffthis()
    vim.fn.cursor(1, 1)
    if vim.fn.diff_hlID(1, 1) == 0 and vim.fn.diff_filler(1) == 0 then
      vim.cmd('silent! normal! ]c')
    end
  end)
end

---@param file kanna.ChangedFile
---@return string
function M.describe(file)
  local size = file.binary and 'binary' or ('+%d -%d'):format(file.added, file.removed)
  local status = file.oldPath and 'renamed from ' .. file.oldPath or file.status
  status = file.judge and status .. ' judge' or status
  return ui.one_line(table.concat({ status, size, file.caution }, '  '))
end

return M
