--- Keeps a buffer equal to a list of pictures. It touches only the lines that differ, so that
--- cursors, folds and the view stay where the reader left them.
local ui = require('kanna.ui')

---@class kanna.Patch
---@field id string
---@field place? integer When it changes, the patch has moved among the others.
---@field picture kanna.Picture
---@field gap boolean A blank line follows.

---@class kanna.Canvas
---@field buf integer
---@field private drawn kanna.Patch[]
local Canvas = {}
Canvas.__index = Canvas

local NOTHING = { picture = { lines = {} }, gap = false }

---@param buf integer
function Canvas.new(buf)
  return setmetatable({ buf = buf, drawn = {} }, Canvas)
end

---@param patch kanna.Patch
local function height(patch)
  return #patch.picture.lines + (patch.gap and 1 or 0)
end

---@param patch kanna.Patch
local function lines_of(patch)
  return vim.list_extend(vim.list_slice(patch.picture.lines), { patch.gap and {} or nil })
end

--- Run `action` in each window that shows the buffer.
---@private
function Canvas:in_windows(action)
  for _, win in ipairs(vim.fn.win_findbuf(self.buf)) do
    vim.api.nvim_win_call(win, function()
      action(win)
    end)
  end
end

---@private
---@param row integer Counted from 0.
---@param old kanna.Line[]
---@param new kanna.Line[]
function Canvas:rewrite(row, old, new)
  local head, tail, shared = 0, 0, math.min(#old, #new)
  while head < shared and vim.deep_equal(old[head + 1], new[head + 1]) do
    head = head + 1
  end
  while head + tail < shared and vim.deep_equal(old[#old - tail], new[#new - tail]) do
    tail = tail + 1
  end
  ui.write(self.buf, row + head, row + #old - tail, vim.list_slice(new, head + 1, #new - tail))
end

--- Folds are manual because Neovim updates no computed fold while the user types in the composer.
---@private
---@param row integer Counted from 0.
---@param old kanna.Patch
---@param new kanna.Patch
function Canvas:replace(row, old, new)
  local was_open = {}
  if old.picture.folded then
    self:in_windows(function(win)
      if vim.wo.foldmethod == 'manual' and vim.fn.foldlevel(row + 1) > 0 then
        was_open[win] = vim.fn.foldclosed(row + 1) == -1
        local view = vim.fn.winsaveview()
        vim.fn.cursor(row + 1, 1)
        vim.cmd('normal! zD')
        vim.fn.winrestview(view)
      end
    end)
  end
  self:rewrite(row, lines_of(old), lines_of(new))
  if new.picture.folded then
    self:in_windows(function(win)
      if vim.wo.foldmethod == 'manual' then
        local view = vim.fn.winsaveview()
        vim.cmd.fold({ range = { row + 1, row + #new.picture.lines } })
        if was_open[win] then
          vim.cmd.foldopen({ range = { row + 1 } })
        end
        vim.fn.winrestview(view)
      end
    end)
  end
end

--- A reader follows the end from its last line, or from another window while the end is in view.
---@private
---@return table<integer, boolean>
function Canvas:followers()
  local current, following = vim.api.nvim_get_current_win(), {}
  self:in_windows(function(win)
    local seen = win == current and '.' or 'w$'
    following[win] = math.max(vim.fn.line('.'), vim.fn.line(seen)) == vim.fn.line('$')
  end)
  return following
end

local function go_to_end()
  local last = vim.fn.line('$')
  -- From a view that starts inside a wrapped line, `zb` goes back to that line's start.
  vim.fn.winrestview({ lnum = last, col = 0, topline = last, skipcol = 0 })
  vim.cmd('normal! zb')
end

--- Follow the end again, in every window.
function Canvas:follow()
  self:in_windows(go_to_end)
end

---@return boolean
function Canvas:is_followed()
  return not vim.list_contains(vim.tbl_values(self:followers()), false)
end

--- The buffer's own last line stays empty, for a following cursor to rest on.
---@param patches kanna.Patch[] Those that keep their `place` keep their order.
function Canvas:draw(patches)
  local following, wanted = self:followers(), {}
  for _, patch in ipairs(patches) do
    wanted[patch.id] = patch.place or 0
  end
  local row, index = 0, 1
  local function erase_unwanted()
    while self.drawn[index] and wanted[self.drawn[index].id] ~= (self.drawn[index].place or 0) do
      self:replace(row, self.drawn[index], NOTHING)
      index = index + 1
    end
  end
  erase_unwanted()
  for _, patch in ipairs(patches) do
    local old = NOTHING
    if self.drawn[index] and self.drawn[index].id == patch.id then
      old, index = self.drawn[index], index + 1
    end
    if old.picture ~= patch.picture or old.gap ~= patch.gap then
      self:replace(row, old, patch)
    end
    row = row + height(patch)
    erase_unwanted()
  end
  self.drawn = patches
  self:in_windows(function(win)
    return following[win] and go_to_end()
  end)
end

--- After `:edit` has emptied the buffer.
function Canvas:forget()
  self.drawn = {}
end

--- The patch on a line or, past the end, the last one.
---@param line integer Counted from 1.
---@return string? id
function Canvas:at(line)
  local row = 0
  for index, patch in ipairs(self.drawn) do
    row = row + height(patch)
    if line <= row or index == #self.drawn then
      return patch.id
    end
  end
end

--- The first line of each patch, by id.
---@return table<string, integer>
function Canvas:starts()
  local starts, line = {}, 1
  for _, patch in ipairs(self.drawn) do
    starts[patch.id], line = line, line + height(patch)
  end
  return starts
end

return Canvas
