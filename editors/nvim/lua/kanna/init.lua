--- The plugin's public functions. See `:help kanna-lua`.
local M = {}

--- Optional, for plugin managers that call it. The same as setting `vim.g.kanna`.
---@param options? table
function M.setup(options)
  vim.g.kanna = vim.tbl_extend('force', vim.g.kanna or {}, options or {})
end

--- Questions that wait, work that runs and the next fire. Empty when there is nothing to tell.
---@return string
function M.statusline()
  return require('kanna.statusline').text()
end

return M
