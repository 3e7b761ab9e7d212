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

---@param chat_id string
---@param entry kanna.Entry
---@param answered fun()
local function ask_all(chat_id, entry, answered)
  local items, answers = entry.question.items, {}
  local reason, step
  local function deny()
    ui.input('Why not', '', function(text)
      answers[items[1].id], reason = { 'Deny' }, text
      step(2)
    end)
  end
  local extra = entry.question.type == 'approval' and ui.item('Deny, and say why…', deny) or nil
  function step(index)
    if items[index] then
      return ask(items[index], {}, function(given)
        answers[items[index].id] = given
        step(index + 1)
      end, extra)
    end
    local params = { chatId = chat_id, entryId = entry.id, answers = answers, reason = reason }
    settling:start(SETTLE_MS, 0, function() end)
    wire.answer(params, function(result)
      if not result.accepted then
        ui.notify('That question is no longer open')
      end
      answered()
    end)
  end
  step(1)
end

--- Leaving a menu leaves the question open.
---@param chat_id string
---@param entry kanna.Entry
---@param answered fun()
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
