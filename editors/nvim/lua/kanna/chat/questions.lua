--- Answers a question through the user's own picker, one item after another.
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

--- For this long after an answer no menu opens, since the key may be meant for the last question.
local SETTLE_MS = 600

local settling = assert(vim.uv.new_timer())

---@param item kanna.QuestionItem
---@param chosen string[]
---@param done fun(answers: string[])
---@param extra? kanna.MenuItem
local function ask(item, chosen, done, extra)
  local function toggle(answer)
    if not item.multiSelect then
      return done({ answer })
    end
    local others = vim.tbl_filter(function(each)
      return each ~= answer
    end, chosen)
    ask(item, #others < #chosen and others or vim.list_extend(others, { answer }), done)
  end
  local function type_own()
    ui.input(item.text, '', toggle)
  end
  if #item.choices == 0 and #chosen == 0 then
    return type_own()
  end
  local menu = {}
  for _, choice in ipairs(item.choices) do
    local box = vim.list_contains(chosen, choice.label) and '[x] ' or '[ ] '
    local detail = choice.description ~= '' and ': ' .. choice.description or ''
    local label = (item.multiSelect and box or '') .. choice.label .. detail
    table.insert(menu, ui.item(label, toggle, choice.label))
  end
  if item.freeText then
    table.insert(menu, ui.item('Type an answer…', type_own))
  end
  if #chosen > 0 then
    table.insert(menu, ui.item('Done: ' .. table.concat(chosen, ', '), done, chosen))
  end
  ui.menu(item.text, vim.list_extend(menu, { extra }))
end

--- Called once the host has replied, with what the user typed if it was not taken.
---@alias kanna.Answered fun(lost: string?)

---@param params table As for `kanna/chat/answer`.
---@param typed string[] The user's own words in it.
---@param answered kanna.Answered
local function send(params, typed, answered)
  local lost = typed[1] and table.concat(typed, '\n')
  settling:start(SETTLE_MS, 0, function() end)
  wire.answer(params, function(result)
    if not result.accepted then
      ui.notify('That question is no longer open')
    end
    answered(not result.accepted and lost or nil)
  end, function()
    answered(lost)
  end)
end

---@param item kanna.QuestionItem
---@param answers string[]
local function own_words(item, answers)
  return vim.tbl_filter(function(answer)
    return not vim.iter(item.choices):any(function(choice)
      return choice.label == answer
    end)
  end, answers)
end

--- What a text can be to this question, if anything.
---@param question kanna.Question
---@return string?
function M.use_of_text(question)
  if question.type == 'approval' then
    return 'Deny, with this as the reason'
  end
  return #question.items == 1 and question.items[1].freeText and 'Answer with this' or nil
end

---@param chat_id string
---@param entry kanna.Entry One that has a `use_of_text`.
---@param text string
---@param answered kanna.Answered
function M.answer_with(chat_id, entry, text, answered)
  local reason = entry.question.type == 'approval' and text or nil
  local answers = { [entry.question.items[1].id] = { reason and 'Deny' or text } }
  local params = { chatId = chat_id, entryId = entry.id, answers = answers, reason = reason }
  send(params, { text }, answered)
end

---@param chat_id string
---@param entry kanna.Entry
---@param answered kanna.Answered
local function ask_all(chat_id, entry, answered)
  local answers, typed = {}, {}
  local function deny()
    ui.input('Why not', '', function(text)
      M.answer_with(chat_id, entry, text, answered)
    end)
  end
  local extra = entry.question.type == 'approval' and ui.item('Deny, and say why…', deny) or nil
  local function step(index)
    local item = entry.question.items[index]
    if not item then
      return send({ chatId = chat_id, entryId = entry.id, answers = answers }, typed, answered)
    end
    ask(item, {}, function(given)
      answers[item.id] = given
      vim.list_extend(typed, own_words(item, given))
      step(index + 1)
    end, extra)
  end
  step(1)
end

--- Leaving a menu leaves the question open.
---@param chat_id string
---@param entry kanna.Entry
---@param answered kanna.Answered
function M.answer(chat_id, entry, answered)
  if not settling:is_active() then
    return ask_all(chat_id, entry, answered)
  end
  -- Each press starts the wait anew, so that a key which is held down never reaches the menu.
  settling:start(
    SETTLE_MS,
    0,
    vim.schedule_wrap(function()
      ask_all(chat_id, entry, answered)
    end)
  )
end

return M
