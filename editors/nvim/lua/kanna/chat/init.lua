--- Which chat is on screen, and what its keys do.
local Session = require('kanna.chat.session')
local Sidebar = require('kanna.chat.sidebar')
local View = require('kanna.chat.view')
local config = require('kanna.config')
local connection = require('kanna.connection')
local events = require('kanna.events')
local files = require('kanna.chat.files')
local keys = require('kanna.keys')
local questions = require('kanna.chat.questions')
local state = require('kanna.state')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

local view ---@type kanna.View?

--- What `:Kanna` goes back to, by the editor's project at the time.
---@type table<string, kanna.Session>
local last_shown = {}

--- The session on screen. There is one inside `reveal`.
---@return kanna.Session
function M.session()
  return assert(view).session
end

function M.close()
  local closing = view
  view = nil
  if closing then
    closing:unsubscribe()
    closing.sidebar:close()
  end
end

local function write()
  vim.api.nvim_set_current_win(view.sidebar.composer)
  vim.cmd.startinsert({ bang = true })
end

local function bind_keys()
  local function with_shared(bindings)
    table.insert(bindings, { 'cancel', M.cancel })
    for _, name in ipairs({ 'chats', 'new', 'provider', 'model', 'permissions', 'jobs' }) do
      table.insert(bindings, { name, ('<Cmd>Kanna %s<CR>'):format(name) })
    end
    return vim.list_extend(bindings, { { 'close', M.close } })
  end
  local shown = view
  local function call(method, object, argument)
    return function()
      method(object, argument)
    end
  end
  local transcript = shown.transcript
  keys.bind(
    transcript.buf,
    with_shared({
      { 'actions', call(shown.act, shown) },
      { 'compose', write },
      { 'open_file', call(files.open_under_cursor, shown.session.project) },
      { 'next_message', call(transcript.jump, transcript, 1) },
      { 'previous_message', call(transcript.jump, transcript, -1) },
    })
  )
  local steer = call(M.submit, true)
  local function recalling(name, step)
    local function recall()
      shown.session:composer():recall(step, function()
        return transcript:sent()
      end)
    end
    local function is_at_edge()
      return vim.fn.pumvisible() == 0 and vim.fn.line('.') == (step > 0 and 1 or vim.fn.line('$'))
    end
    return { name, recall, when = is_at_edge }
  end
  local function is_busy()
    return shown.session.chat ~= nil and shown.session.chat.status ~= 'idle'
  end
  local sending = {
    { 'send', M.submit },
    { 'send_insert', M.submit },
    { 'steer', steer },
    { 'steer_insert', steer },
    recalling('older', 1),
    recalling('newer', -1),
    { 'cancel_insert', M.cancel, when = is_busy },
  }
  keys.bind(shown.session:composer().buf, with_shared(sending))
end

--- Moves no cursor.
---@param session kanna.Session
local function show(session)
  last_shown[config.project()] = session
  if view and not view.sidebar:is_in_sight() then
    M.close()
  end
  if view and view.session == session then
    return not connection.client and view:subscribe()
  end
  local old, new = view, View.new(session)
  view = new
  if old then
    old:unsubscribe()
    new.sidebar = old.sidebar
    new.sidebar:put('transcript', new.transcript.buf)
    new.sidebar:put('composer', session:composer().buf)
  else
    new.sidebar = Sidebar.open(new.transcript.buf, session:composer().buf, function()
      return view and not view.sidebar:is_whole() and M.close()
    end)
  end
  ui.rename(new.transcript.buf, 'kanna://transcript')
  bind_keys()
  new:subscribe()
  new:draw()
  connection.add_project(session.project)
end

--- Show the chat that was last on screen, else the project's latest, else a new one.
---@param shown fun()
function M.reveal(shown)
  local project = config.project()
  local known = view and view.session or last_shown[project]
  if known then
    show(known)
    return shown()
  end
  wire.list_chats(
    { project = project, archived = false, spawned = false, limit = 1 },
    function(page)
      local latest = page.chats[1]
      show(latest and Session.of(latest) or Session.draft(project))
      shown()
    end
  )
end

function M.open()
  M.reveal(write)
end

function M.toggle()
  if view and view.sidebar:is_in_sight() then
    M.close()
  else
    M.open()
  end
end

function M.new()
  show(Session.draft(config.project()))
  write()
end

---@param chat kanna.Chat
function M.read(chat)
  show(Session.of(chat))
  vim.cmd.stopinsert()
  vim.api.nvim_set_current_win(view.sidebar.transcript)
end

---@param text string
---@param steer? boolean Join the running turn, rather than queue behind it.
function M.send(text, steer)
  view.transcript.canvas:follow()
  view.session:send(text, steer)
  view:draw()
end

--- Send the draft. With none, answer the question that waits. With both, ask which is meant.
---@param steer? boolean
function M.submit(steer)
  if not view then
    return
  end
  local shown, composer = view, view.session:composer()
  local question, has_attachments = view.transcript:open_question(), #view.session.attachments > 0
  local is_prose = composer:text():find('^%s*[^%s/]') and not (steer or has_attachments)
  local use = is_prose and question and questions.use_of_text(question.question)
  local function send()
    return view == shown and M.send(composer:take(), steer)
  end
  if use then
    local function answer()
      shown:answer(question, composer:take())
    end
    ui.menu(composer:text(), { ui.item(use, answer), ui.item('Queue it as a message', send) })
  elseif composer:text() ~= '' or has_attachments then
    send()
  elseif question then
    view:answer(question)
  end
end

--- Have these go along with the next message.
---@param attachments kanna.Attachment[]
function M.set_attachments(attachments)
  view.session.attachments = attachments
  view:draw()
  write()
end

--- Add to the draft, and go on writing below it.
---@param text string
function M.append(text)
  view.session:composer():append(text .. '\n')
  write()
end

function M.cancel()
  if view and view.session.id then
    wire.cancel({ chatId = view.session.id })
  end
end

--- Answer the question that waits: in the chat on screen, else in any.
function M.answer()
  local function answer()
    local shown = view
    shown:when_open(function()
      local question = shown.transcript:open_question()
      if question then
        shown:answer(question)
      else
        ui.notify('No question is waiting')
      end
    end)
  end
  local waiting = vim.iter(vim.tbl_values(state.chats)):find(function(chat)
    return chat.status == 'waiting'
  end)
  local is_here = view and view.session.chat and view.session.chat.status == 'waiting'
  if waiting and not is_here then
    show(Session.of(waiting))
  end
  M.reveal(answer)
end

---@param id string
---@param done fun(chat: kanna.Chat)
local function with_chat(id, done)
  if state.chats[id] then
    return done(state.chats[id])
  end
  wire.get_chat({ chatId = id }, function(result)
    done(result.chat)
  end)
end

events.on('show_chat', function(id, mark)
  with_chat(id, function(chat)
    M.read(chat)
    return mark and view:go_to(mark)
  end)
end)

events.on('answer', function(id)
  with_chat(id, function(chat)
    show(Session.of(chat))
    M.answer()
  end)
end)

events.on('compose', function(id, text, attachments)
  with_chat(id, function(chat)
    show(Session.of(chat))
    view.session:composer():lend(text)
    M.set_attachments(vim.list_extend(view.session.attachments, attachments or {}))
  end)
end)

events.on('created', function(session)
  if view and view.session == session then
    view:subscribe()
  end
end)

events.on('chat_removed', function(id)
  for project, session in pairs(last_shown) do
    last_shown[project] = session.id ~= id and session or nil
  end
  if view and view.session.id == id then
    local draft = Session.draft(view.session.project)
    draft:composer():append(view.session:composer():take())
    vim.list_extend(draft.attachments, view.session.attachments)
    if view.sidebar:is_in_sight() then
      show(draft)
    else
      M.close()
    end
  end
end)

events.on('entry', function(id, entry)
  if view and view.session.id == id then
    view:put(entry)
  end
end)

events.on('delta', function(id, entry_id, text)
  if view and view.session.id == id then
    view.transcript:append(entry_id, text)
  end
end)

local function draw()
  return view and view:draw()
end

events.on('state', draw)
events.on('connected', function()
  return view and view:resubscribe()
end)

local group = vim.api.nvim_create_augroup('kanna.chat', {})
vim.api.nvim_create_autocmd('WinResized', { group = group, callback = vim.schedule_wrap(draw) })
vim.api.nvim_create_autocmd('TabEnter', {
  group = group,
  callback = vim.schedule_wrap(function()
    if view and not view.sidebar:is_in_sight() then
      view:unsubscribe()
    elseif view and connection.client then
      view:resubscribe()
    end
  end),
})

return M
