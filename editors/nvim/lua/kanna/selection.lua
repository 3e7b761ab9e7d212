--- Lines of the current buffer, as Markdown that says where they are from.
local config = require('kanna.config')

local M = {}

---@param first integer
---@param last integer
---@return string
function M.quote(first, last)
  local text = table.concat(vim.api.nvim_buf_get_lines(0, first - 1, last, true), '\n')
  local fence = '```'
  while text:find(fence, 1, true) do
    fence = fence .. '`'
  end
  local block = ('%s%s\n%s\n%s'):format(fence, vim.bo.filetype, text, fence)
  local path = vim.api.nvim_buf_get_name(0)
  if vim.bo.buftype ~= '' or path == '' then
    return block
  end
  local lines = first == last and first or first .. '-' .. last
  return ('%s:%s\n%s'):format(vim.fs.relpath(config.project(), path) or path, lines, block)
end

return M
