--- The entries of the chat on screen, and their buffer.
local Canvas = require('kanna.chat.canvas')
local keys = require('kanna.keys')
local render = require('kanna.chat.render')
local ui = require('kanna.ui')

local PAGE = 100
-- A fast job writes for as long as the window is open. Past this, older pages are dropped.
local MOST_HELD = 1000
local REDRAW_MS = 30
local TOP = 'top'

---@class kanna.Transcript
---@field buf integer
---@field entries kanna.Entry[] By `seq`.
---@field cursor? string Of the next older page.
---@field canvas kanna.Canvas
---@field private placeholder kanna.Picture
---@field private pictures table<kanna.Entry, kanna.Picture>
---@field private draw_soon fun()
local Transcript = {}
Transcript.__index = Transcript

vim.treesitter.language.register('markdown', 'kanna-chat')

function Transcript.new()
  local self = setmetatable({ entries = {}, placeholder = { lines = {} } }, Transcript)
  self.pictures = setmetatable({}, { __mode = 'k' })
  self.buf = ui.view('kanna-chat', function()
    self.canvas:forget()
    self:draw()
    vim.treesitter.start(self.buf)
  end)
  -- A wrapped line goes on under its text: after a card's bar or icon, or a list's marker.
  vim.bo[self.buf].formatlistpat = [[^\s*\%([-*+│◆±·○●?✓✗!–]\|\d\+[.)]\)\s\+]]
  self.canvas = Canvas.new(self.buf)
  self.draw_soon = ui.throttled(REDRAW_MS, function()
    self:draw()
  end)
  vim.treesitter.start(self.buf)
  return self
end

--- The value of 'foldtext'.
---@return kanna.Line
function Transcript.fold_text()
  local line = ui.read(0, vim.v.foldstart - 1)
  return vim.list_extend(line, { { ' ▸', 'KannaKey' } })
end

---@return kanna.Entry[]
function Transcript:in_reading_order()
  local entries = vim.list_slice(self.entries)
  table.sort(entries, function(a, b)
    return a.place < b.place or a.place == b.place and a.seq < b.seq
  end)
  return entries
end

function Transcript:draw()
  if not vim.api.nvim_buf_is_loaded(self.buf) then
    return
  end
  local patches = {}
  if self.cursor then
    local lines = { keys.hints({ 'actions', 'on this line loads older messages' }) }
    patches[1] = { id = TOP, picture = { lines = lines }, gap = true }
  elseif #self.entries == 0 then
    patches[1] = { id = TOP, picture = self.placeholder, gap = false }
  end
  local entries = self:in_reading_order()
  for index, entry in ipairs(entries) do
    local following = entries[index + 1]
    self.pictures[entry] = self.pictures[entry] or render.entry(entry)
    local gap = following ~= nil and not (entry.kind == 'tool' and following.kind == 'tool')
    table.insert(
      patches,
      { id = entry.id, place = entry.place, picture = self.pictures[entry], gap = gap }
    )
  end
  self.canvas:draw(patches)
end

--- What stands there while there is no entry.
---@param lines kanna.Line[]
function Transcript:set_placeholder(lines)
  self.placeholder = { lines = lines }
  self.draw_soon()
end

--- How many entries to ask for, so that opening again loses none that the reader is at.
---@return integer
function Transcript:wanted()
  return self.canvas:is_followed() and PAGE or math.min(#self.entries + PAGE, MOST_HELD)
end

---@return boolean
function Transcript:is_overfull()
  return #self.entries > MOST_HELD and self.canvas:is_followed()
end

---@param page { entries: kanna.Entry[], cursor: string? }
function Transcript:reset(page)
  self.entries, self.cursor = page.entries, page.cursor
  self:draw()
end

--- Leaves the cursor where the reader goes on upwards.
---@param page { entries: kanna.Entry[], cursor: string? }
function Transcript:prepend(page)
  local first = self.entries[1]
  self.entries, self.cursor = vim.list_extend(page.entries, self.entries), page.cursor
  self:draw()
  if first and vim.api.nvim_get_current_buf() == self.buf then
    vim.fn.cursor(self.canvas:starts()[first.id], 1)
    vim.cmd('normal! zb')
  end
end

--- Add an entry, or replace the one with its id.
---@param entry kanna.Entry
function Transcript:put(entry)
  local index = #self.entries
  while index > 0 and self.entries[index].seq > entry.seq do
    index = index - 1
  end
  if index > 0 and self.entries[index].id == entry.id then
    self.entries[index] = entry
  elseif index > 0 or not self.cursor then
    table.insert(self.entries, index + 1, entry)
  end
  self.draw_soon()
end

---@param id? string
---@return kanna.Entry?
function Transcript:find(id)
  for index = #self.entries, 1, -1 do
    if self.entries[index].id == id then
      return self.entries[index]
    end
  end
end

---@param id string
---@param text string
function Transcript:append(id, text)
  local entry = self:find(id)
  if entry then
    entry.text, self.pictures[entry] = entry.text .. text, nil
    self.draw_soon()
  end
end

--- Nil on the line that offers older messages.
---@return kanna.Entry?
function Transcript:under_cursor()
  return self:find(self.canvas:at(vim.fn.line('.')))
end

--- What the user has sent, the newest first, and a repeated message once.
---@return string[]
function Transcript:sent()
  local texts = {}
  for entry in vim.iter(self.entries):rev() do
    if entry.kind == 'user' and entry.origin == 'user' and entry.text ~= texts[#texts] then
      table.insert(texts, entry.text)
    end
  end
  return texts
end

---@return kanna.Entry?
function Transcript:open_question()
  return vim.iter(self.entries):find(function(entry)
    return entry.question and entry.question.state == 'open'
  end)
end

--- Move the cursor to the next message or run in that direction.
---@param direction 1|-1
function Transcript:jump(direction)
  local starts, here = self.canvas:starts(), vim.fn.line('.')
  local entries = vim.iter(self:in_reading_order())
  local found = (direction < 0 and entries:rev() or entries):find(function(entry)
    local is_stop = entry.kind == 'run' or entry.origin == 'user'
    return is_stop and ((starts[entry.id] or here) - here) * direction > 0
  end)
  if found then
    vim.cmd(('normal! %dG'):format(starts[found.id]))
  end
end

return Transcript
