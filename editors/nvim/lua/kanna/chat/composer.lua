--- The buffer that holds a chat's draft. It outlives the windows, and any connection.
local documents = require('kanna.documents')
local ui = require('kanna.ui')

---@class kanna.Composer
---@field buf integer
---@field private set_aside? string A draft that comes back after the next send.
---@field private lent? string What took its place.
---@field private history? { texts: string[], at: integer } The draft, then what was sent before.
local Composer = {}
Composer.__index = Composer

---@param uri string
function Composer.new(uri)
  local self = setmetatable({ buf = vim.api.nvim_create_buf(false, true) }, Composer)
  vim.bo[self.buf].modeline = false
  self:move(uri)
  vim.bo[self.buf].filetype = 'kanna'
  return self
end

--- The server knows a composer's chat by its name.
---@param uri string
function Composer:move(uri)
  documents.detach(self.buf)
  ui.rename(self.buf, uri)
  documents.attach(self.buf)
end

--- False after `:bdelete`.
---@return boolean
function Composer:exists()
  return vim.api.nvim_buf_is_loaded(self.buf)
end

---@return string
function Composer:text()
  local lines = self:exists() and vim.api.nvim_buf_get_lines(self.buf, 0, -1, true) or {}
  local text = table.concat(lines, '\n')
  return text:find('%S') and text or ''
end

---@param text string
function Composer:set(text)
  local lines = ui.split(text)
  vim.api.nvim_buf_set_lines(self.buf, 0, -1, true, lines)
  for _, win in ipairs(vim.fn.win_findbuf(self.buf)) do
    vim.api.nvim_win_set_cursor(win, { #lines, #lines[#lines] })
  end
end

local function joined(first, second)
  return (first == '' or second == '') and first .. second or first .. '\n' .. second
end

---@param text string
function Composer:append(text)
  self:set(joined(self:text(), text))
end

--- Give back a message that could not be sent, above whatever was typed since.
---@param text string
function Composer:restore(text)
  self:set(joined(text, self:text()))
end

--- Hold `text` for one send, in place of the draft.
---@param text string
function Composer:lend(text)
  local typed = self:text() ~= self.lent and self:text() or ''
  self.set_aside, self.lent = joined(self.set_aside or '', typed), text
  self:set(text)
end

--- Show an earlier message, or a later one. As in a shell, edits are kept until one is sent.
---@param step 1|-1 Towards the older ones, or the newer.
---@param sent fun(): string[] The newest first.
function Composer:recall(step, sent)
  local history = self.history or { texts = { '', unpack(sent()) }, at = 1 }
  history.texts[history.at] = self:text()
  if history.texts[history.at + step] then
    history.at = history.at + step
    self:set(history.texts[history.at])
  end
  self.history = history.at > 1 and history or nil
end

---@return string
function Composer:take()
  local text = self:text()
  if vim.fn.pumvisible() == 1 and vim.api.nvim_get_current_buf() == self.buf then
    -- The menu would stay over the emptied draft.
    vim.fn.complete(vim.fn.col('.'), {})
  end
  self:set(joined(self.set_aside or '', self.history and self.history.texts[1] or ''))
  self.set_aside, self.lent, self.history = nil, nil, nil
  return text
end

return Composer
