--- One session on screen: keeps its transcript, jobs and bars in step with the host.
local Table = require('kanna.jobs.table')
local Transcript = require('kanna.chat.transcript')
local actions = require('kanna.actions')
local bars = require('kanna.chat.bars')
local connection = require('kanna.connection')
local controls = require('kanna.jobs.controls')
local events = require('kanna.events')
local keys = require('kanna.keys')
local questions = require('kanna.chat.questions')
local rows = require('kanna.jobs.rows')
local state = require('kanna.state')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

---@class kanna.View
---@field session kanna.Session
---@field transcript kanna.Transcript
---@field sidebar kanna.Sidebar
---@field private jobs? kanna.Table
---@field private size? [integer, integer] Of the transcript, when last drawn.
---@field private subscription? 'asked'|'open'
---@field private on_open fun()[]
local View = {}
View.__index = View

---@param session kanna.Session
function View.new(session)
  return setmetatable({ session = session, transcript = Transcript.new(), on_open = {} }, View)
end

---@private
function View:welcome()
  self.transcript:set_placeholder(bars.welcome())
  wire.background.list_providers({ project = self.session.project }, function(listed)
    local name = self.session.chat and self.session.chat.provider or listed.default
    for _, provider in ipairs(listed.providers) do
      if provider.name == name and not provider.ready then
        self.transcript:set_placeholder(bars.welcome(provider.missing))
      end
    end
  end)
end

--- Get the newest entries, and from then on every change.
function View:subscribe()
  local id = self.session.id
  if not id then
    return self:welcome()
  end
  self.subscription = 'asked'
  wire.open_chat({ chatId = id, limit = self.transcript:wanted() }, function(opened)
    if not self.subscription then
      return
    end
    self.subscription = 'open'
    events.emit('chat', opened.chat)
    self.transcript:reset(opened)
    if #opened.entries == 0 then
      self:welcome()
    end
    while self.on_open[1] do
      table.remove(self.on_open, 1)()
    end
  end, function(reason)
    self.subscription, self.on_open = nil, {}
    if reason == 'notFound' then
      events.emit('chat_removed', id)
    end
  end)
end

--- The host marks a chat unread only while nobody has it open.
function View:unsubscribe()
  if self.subscription and connection.client then
    wire.close_chat(self.session.id)
  end
  self.subscription = nil
end

--- After a new connection, unless the request is what made it.
function View:resubscribe()
  if self.subscription ~= 'asked' and self.sidebar:is_in_sight() then
    self:subscribe()
  end
end

--- Run `action` once the entries are there.
---@param action fun()
function View:when_open(action)
  if self.subscription == 'asked' then
    table.insert(self.on_open, action)
  else
    action()
  end
end

---@param entry kanna.Entry
function View:put(entry)
  self.transcript:put(entry)
  if self.subscription == 'open' and self.transcript:is_overfull() then
    self:subscribe()
  end
end

--- Draw all but the transcript.
function View:draw()
  local sidebar = self.sidebar
  if not sidebar:is_whole() then
    return
  end
  local jobs = self.session.id and state.list_jobs(self.session.id) or {}
  local is_followed = self.transcript.canvas:is_followed()
  sidebar:fit_jobs(#jobs, function()
    return self:new_jobs_table().buf
  end)
  if sidebar.jobs then
    if vim.api.nvim_win_get_buf(sidebar.jobs) ~= (self.jobs and self.jobs.buf) then
      sidebar:put('jobs', self:new_jobs_table().buf)
    end
    ui.rename(self.jobs.buf, 'kanna://chat-jobs')
    self.jobs:draw(rows.brief(jobs, vim.api.nvim_win_get_width(sidebar.jobs)))
  end
  bars.draw(sidebar, self.session)
  -- Neovim scrolls a window that changes size, even until only its last line shows.
  local size = { vim.fn.winwidth(sidebar.transcript), vim.fn.winheight(sidebar.transcript) }
  if is_followed and not vim.deep_equal(size, self.size) then
    self.transcript.canvas:follow()
  end
  self.size = size
end

---@private
function View:new_jobs_table()
  self.jobs = Table.new('kanna-jobs')
  keys.bind(self.jobs.buf, controls.bindings(self.jobs))
  return self.jobs
end

---@private
---@param loaded? fun()
function View:load_older(loaded)
  local transcript, before = self.transcript, self.transcript.cursor
  wire.chat_history({ chatId = self.session.id, before = before }, function(page)
    if transcript.cursor == before then
      transcript:prepend(page)
      return loaded and loaded()
    end
  end)
end

--- Put the cursor on an entry, which may be on a page that is not loaded yet.
---@param mark { entryId: string, seq: integer }
function View:go_to(mark)
  local transcript = self.transcript
  self:when_open(function()
    if transcript.cursor and mark.seq < transcript.entries[1].seq then
      return self:load_older(function()
        self:go_to(mark)
      end)
    end
    local line = transcript.canvas:starts()[mark.entryId]
    if line and vim.api.nvim_get_current_buf() == transcript.buf then
      vim.cmd(('normal! %dGzvzz'):format(line))
    end
  end)
end

---@private
---@param entry kanna.Entry
function View:resend(entry)
  wire.fork_chat({ chatId = self.session.id, entryId = entry.id }, function(result)
    events.emit('compose', result.chat.id, result.text, result.attachments)
  end)
end

---@param entry kanna.Entry
---@param text? string The user's words for it. With none, they are asked.
function View:answer(entry, text)
  local function answered(lost)
    self.transcript.canvas:follow()
    return lost and self.session:composer():restore(lost)
  end
  if text then
    questions.answer_with(self.session.id, entry, text, answered)
  else
    questions.answer(self.session.id, entry, answered)
  end
end

--- Do what fits the entry under the cursor.
function View:act()
  local transcript = self.transcript
  local entry = transcript:under_cursor()
  if not entry then
    return transcript.cursor and self:load_older()
  elseif entry.question and entry.question.state == 'open' then
    return self:answer(entry)
  elseif vim.fn.foldlevel('.') > 0 then
    return vim.cmd('normal! za')
  end
  local is_last = entry == table.remove(transcript:in_reading_order())
  local menu = actions.menu(entry.actions, function()
    -- What the button brings about comes below it.
    return is_last and transcript.canvas:follow()
  end)
  -- Only a new chat gets a message's attachments back.
  if (entry.origin == 'user' and not entry.attachments) or entry.kind == 'cronError' then
    local text = entry.fix or entry.line or entry.text
    table.insert(
      menu,
      ui.item('Edit in the composer', events.emit, 'compose', self.session.id, text)
    )
  end
  if entry.origin == 'user' then
    table.insert(menu, ui.item('Edit and resend in a new chat', self.resend, self, entry))
  end
  if #menu > 0 then
    ui.menu(entry.headline or entry.text, menu)
  end
end

return View
