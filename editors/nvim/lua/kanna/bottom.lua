--- The window at the bottom, which the jobs, their runs and the inbox share.
local ui = require('kanna.ui')

local M = {}

local HEIGHT = 12

--- A row that stands for no item.
---@param text string
---@return kanna.Row
function M.note(text)
  return { line = { { text, 'KannaMuted' } } }
end

--- Show `buf` in our window of this tab page, or in a new one.
---@param buf integer
---@param title string
---@param hints kanna.Line
function M.enter(buf, title, hints)
  local win = vim.iter(vim.api.nvim_tabpage_list_wins(0)):find(function(each)
    return vim.b[vim.api.nvim_win_get_buf(each)].kanna_bottom
  end)
  local height = math.min(HEIGHT, math.floor(vim.o.lines / 3))
  win = win or vim.api.nvim_open_win(buf, false, { win = -1, split = 'below', height = height })
  vim.b[buf].kanna_bottom = true
  vim.api.nvim_win_set_buf(win, buf)
  vim.api.nvim_set_current_win(win)
  vim.cmd.stopinsert()
  local bar = ui.bar({ { title, 'KannaTitle' } }, hints)
  ui.dress(win, { cursorline = true, winfixheight = true, winbar = bar })
end

return M
