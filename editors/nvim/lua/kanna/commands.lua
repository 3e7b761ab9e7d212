--- `:Kanna` and its subcommands.
require('kanna.listeners')

local chat = require('kanna.chat')
local connection = require('kanna.connection')
local context = require('kanna.chat.context')
local hand_off = require('kanna.tasks.hand_off')
local inbox = require('kanna.inbox')
local jobs = require('kanna.jobs.list')
local manage = require('kanna.chat.manage')
local news = require('kanna.news')
local picker = require('kanna.chat.picker')
local review = require('kanna.review')
local selection = require('kanna.selection')
local settings = require('kanna.chat.settings')
local tasks = require('kanna.tasks.list')
local ui = require('kanna.ui')

local M = {}

---@class kanna.Subcommand
---@field [1] fun(argument: string?, call: vim.api.keyset.create_user_command.command_args)
---@field takes? 'text'|string[] Any argument, or one of these words.

--- A subcommand that acts on this project's chat, and shows it first.
---@param action fun(argument: string?)
local function in_chat(action)
  return function(argument)
    chat.reveal(function()
      action(argument)
    end)
  end
end

local function send(text, call)
  local quoted = call.range > 0 and selection.quote(call.line1, call.line2) or nil
  if not text and not quoted then
    return in_chat(chat.submit)()
  end
  chat.reveal(function()
    if text then
      chat.send(quoted and text .. '\n\n' .. quoted or text)
    else
      chat.append(quoted)
    end
  end)
end

local function steer(text)
  if text then
    chat.send(text, true)
  else
    chat.submit(true)
  end
end

---@type table<string, kanna.Subcommand>
local subcommands = {
  open = { chat.open },
  close = { chat.close },
  toggle = { chat.toggle },
  new = { chat.new },
  chats = { picker.pick, takes = { 'all', 'archived', 'spawned' } },
  send = { send, takes = 'text' },
  steer = { in_chat(steer), takes = 'text' },
  add = { context.add, takes = context.WORDS },
  search = { picker.search, takes = 'text' },
  resume = { in_chat(manage.resume) },
  answer = { chat.answer },
  cancel = { in_chat(chat.cancel) },
  rename = { in_chat(manage.rename), takes = 'text' },
  archive = { in_chat(manage.archive) },
  unarchive = { in_chat(manage.unarchive) },
  delete = { in_chat(manage.delete) },
  provider = { in_chat(settings.provider), takes = 'text' },
  model = { in_chat(settings.model), takes = 'text' },
  permissions = { in_chat(settings.permissions), takes = { 'read', 'ask', 'edit', 'auto' } },
  effort = { in_chat(settings.effort), takes = 'text' },
  grants = { in_chat(settings.grants) },
  trust = { in_chat(settings.trust) },
  inbox = { inbox.show },
  task = { hand_off.start, takes = 'text' },
  tasks = { tasks.show },
  next = { tasks.next_review },
  jobs = { jobs.show },
  runs = { jobs.show_runs },
  changes = { review.pick, takes = 'text' },
  news = { news.pick },
  connect = { connection.connect },
}

local names = vim.tbl_keys(subcommands)
table.sort(names)

---@param call vim.api.keyset.create_user_command.command_args
function M.run(call)
  local name, argument = vim.trim(call.args):match('^(%S*)%s*(.*)$')
  if name == '' then
    name = call.range > 0 and 'send' or 'open'
  end
  local subcommand = subcommands[name]
  if not subcommand then
    return ui.error(('No subcommand "%s". See :help :Kanna'):format(name))
  end
  local takes = subcommand.takes or {}
  if argument ~= '' and takes ~= 'text' and not vim.list_contains(takes, argument) then
    local wanted = #takes > 0 and 'one of ' .. table.concat(takes, ', ') or 'no argument'
    return ui.error((':Kanna %s takes %s'):format(name, wanted))
  end
  subcommand[1](argument ~= '' and argument or nil, call)
end

---@param lead string The word being completed.
---@param line string The command line up to the cursor.
---@return string[]
function M.complete(lead, line)
  local before = vim.trim(line:sub(1, #line - #lead):match('K%a*%s(.*)$') or '')
  local words = before == '' and names or vim.tbl_get(subcommands, before, 'takes')
  return vim.tbl_filter(function(word)
    return vim.startswith(word, lead)
  end, type(words) == 'table' and words or {})
end

return M
