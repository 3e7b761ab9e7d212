--- A chat that the user has looked at, or one that the first message will create.
local Composer = require('kanna.chat.composer')
local events = require('kanna.events')
local wire = require('kanna.wire')

---@class kanna.Session
---@field project string
---@field id? string Nil until the chat exists.
---@field chat? kanna.Chat As last heard.
---@field attachments kanna.Attachment[] For the next message.
---@field private own_composer? kanna.Composer
---@field private awaiting? { done: fun(id: string), failed: fun()? }[] The chat's creation.
---@field private unconfirmed? { text: string, id: string } The last message that failed.
local Session = {}
Session.__index = Session

--- By the URI of their composers.
---@type table<string, kanna.Session>
local sessions = {}

local function obtain(uri, fields)
  fields.attachments = {}
  sessions[uri] = sessions[uri] or setmetatable(fields, Session)
  return sessions[uri]
end

---@param chat kanna.Chat
---@return kanna.Session
function Session.of(chat)
  return obtain(wire.chat_uri(chat.id), { id = chat.id, project = chat.project, chat = chat })
end

---@param project string
---@return kanna.Session
function Session.draft(project)
  return obtain(wire.draft_uri(project), { project = project })
end

---@private
function Session:uri()
  return self.id and wire.chat_uri(self.id) or wire.draft_uri(self.project)
end

---@return kanna.Composer
function Session:composer()
  if not (self.own_composer and self.own_composer:exists()) then
    self.own_composer = Composer.new(self:uri())
  end
  return self.own_composer
end

---@private
---@param chat kanna.Chat
function Session:become(chat)
  sessions[self:uri()] = nil
  self.id, self.chat = chat.id, chat
  sessions[self:uri()] = self
  self:composer():move(self:uri())
  events.emit('created', self)
end

--- Creates the chat if need be: once, however many ask meanwhile.
---@param done fun(id: string)
---@param failed? fun()
function Session:with_id(done, failed)
  if self.id then
    return done(self.id)
  end
  local is_first = not self.awaiting
  self.awaiting = vim.list_extend(self.awaiting or {}, { { done = done, failed = failed } })
  local function settle(outcome)
    local awaiting = self.awaiting
    self.awaiting = nil
    for _, each in ipairs(awaiting) do
      if each[outcome] then
        each[outcome](self.id)
      end
    end
  end
  if is_first then
    wire.create_chat({ project = self.project }, function(result)
      self:become(result.chat)
      settle('done')
    end, function()
      settle('failed')
    end)
  end
end

--- A message that fails goes back into the composer. The host may have stored it all the same,
--- so sending it again uses the same id.
---@param text string
---@param steer? boolean
function Session:send(text, steer)
  local message = self.unconfirmed
  if not message or message.text ~= text then
    message = { text = text, id = vim.text.hexencode(assert(vim.uv.random(12))) }
  end
  local attachments = self.attachments
  self.unconfirmed, self.attachments = nil, {}
  local function failed()
    self.unconfirmed = message
    self.attachments = vim.list_extend(attachments, self.attachments)
    self:composer():restore(text)
    events.emit('state')
  end
  self:with_id(function(id)
    local params =
      { chatId = id, text = text, messageId = message.id, attachments = attachments, steer = steer }
    wire.send(params, nil, failed)
  end, failed)
end

---@param changes table As for `kanna/chat/update`.
function Session:update(changes)
  self:with_id(function(id)
    wire.update_chat(vim.tbl_extend('error', { chatId = id }, changes))
  end)
end

events.on('chat', function(chat)
  local session = sessions[wire.chat_uri(chat.id)]
  if session then
    session.chat = chat
  end
end)

return Session
