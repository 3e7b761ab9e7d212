--- A buffer with an item, such as a job, on each row. A cursor stays with its item when rows move.
local ui = require('kanna.ui')

---@class kanna.Row
---@field line kanna.Line
---@field item? { id: string }

---@class kanna.Table
---@field buf integer
---@field private rows kanna.Row[]
local Table = {}
Table.__index = Table

---@param filetype string
function Table.new(filetype)
  local self = setmetatable({ rows = {} }, Table)
  self.buf = ui.view(filetype, function()
    local rows = self.rows
    self.rows = {}
    self:draw(rows)
  end)
  return self
end

---@return boolean
function Table:exists()
  return vim.api.nvim_buf_is_loaded(self.buf)
end

---@param rows kanna.Row[]
---@param id? string By default, any.
---@return integer?
local function index_of(rows, id)
  for index, row in ipairs(rows) do
    if row.item and (row.item.id == id or not id) then
      return index
    end
  end
end

---@param rows kanna.Row[]
function Table:draw(rows)
  local old = self.rows
  self.rows = rows
  local targets = {}
  for _, win in ipairs(vim.fn.win_findbuf(self.buf)) do
    local row = old[vim.api.nvim_win_get_cursor(win)[1]]
    if not index_of(old) then
      targets[win] = index_of(rows)
    elseif row and row.item then
      targets[win] = index_of(rows, row.item.id)
    end
  end
  for index, row in ipairs(rows) do
    if not (old[index] and vim.deep_equal(old[index].line, row.line)) then
      ui.write(self.buf, index - 1, index, { row.line })
    end
  end
  if #rows < #old then
    ui.write(self.buf, #rows, -1, {})
  end
  for win, index in pairs(targets) do
    if vim.api.nvim_win_get_cursor(win)[1] ~= index then
      vim.api.nvim_win_set_cursor(win, { index, 0 })
    end
  end
end

--- A function for a key, which acts on the item under the cursor if there is one.
---@param action fun(item: any)
---@return fun()
function Table:on_item(action)
  return function()
    local item = vim.tbl_get(self.rows, vim.fn.line('.'), 'item')
    return item and action(item)
  end
end

return Table
