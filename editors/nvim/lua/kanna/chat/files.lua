--- Opens the file named under the cursor. The chat's windows keep their buffers, so it opens beside.
local ui = require('kanna.ui')

local M = {}

local function holds_files(win)
  return win ~= 0
    and not vim.wo[win].winfixbuf
    and vim.bo[vim.api.nvim_win_get_buf(win)].buftype == ''
    and vim.api.nvim_win_get_config(win).relative == ''
end

---@param project string The folder that relative paths start from.
function M.open_under_cursor(project)
  local name = vim.fn.expand('<cfile>')
  local path = vim.fs.normalize(name, { expand_env = false })
  path = vim.startswith(path, '/') and path or vim.fs.joinpath(project, path)
  if vim.fn.filereadable(path) == 0 then
    return ui.error(('There is no file "%s"'):format(name))
  end
  local rest = vim.api.nvim_get_current_line():sub(math.max(vim.fn.col('.') - #name, 1))
  local line = rest:match(vim.pesc(name) .. '[:#]L?(%d+)')
  local windows = { vim.fn.win_getid(vim.fn.winnr('#')), unpack(vim.api.nvim_tabpage_list_wins(0)) }
  local win, buf = vim.iter(windows):find(holds_files), vim.fn.bufadd(path)
  vim.bo[buf].buflisted = true
  if win then
    vim.api.nvim_set_current_win(win)
    vim.cmd.buffer({ buf, mods = { hide = true } })
  else
    vim.cmd.sbuffer({ buf, mods = { vertical = true, split = 'topleft' } })
  end
  if line then
    vim.fn.cursor(tonumber(line), 1)
  end
end

return M
