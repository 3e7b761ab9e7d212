--- How an entry looks. The words of a card are the server's.
local highlights = require('kanna.highlights')
local time = require('kanna.time')
local ui = require('kanna.ui')

local M = {}

---@class kanna.Picture
---@field lines kanna.Line[]
---@field folded? boolean All its lines are one fold.

-- Four spaces, or a bar, keep plain text from opening a Markdown fence or heading.
local INDENT, BAR = '    ', '│ '
local DIFF_GROUPS = { ['+'] = 'KannaAdded', ['-'] = 'KannaRemoved' }

---@param lines kanna.Line[]
---@param text? string
---@param prefix { [1]: string, [2]: string? }
---@param group? string|fun(line: string): string
local function add(lines, text, prefix, group)
  for _, line in ipairs(text and text ~= '' and ui.split((text:gsub('\n$', ''))) or {}) do
    table.insert(lines, { prefix, { line, type(group) == 'function' and group(line) or group } })
  end
  return lines
end

local function diff_group(line)
  return DIFF_GROUPS[line:sub(1, 1)] or 'KannaMuted'
end

--- A fence that is left open, as by a cancelled turn, would swallow the rest of the transcript.
---@param text string
---@return kanna.Line[]
local function markdown(text)
  local lines, open = {}, nil
  for _, line in ipairs(ui.split((text:gsub('\n+$', '')))) do
    table.insert(lines, { { line } })
    local fence, rest = line:match('^ ? ? ?(```+)([^`]*)$')
    if not fence then
      fence, rest = line:match('^ ? ? ?(~~~+)(.*)$')
    end
    if fence and not open then
      open = fence
    elseif fence and vim.startswith(fence, open) and vim.trim(rest) == '' then
      open = nil
    end
  end
  return vim.list_extend(lines, { open and { { open } } })
end

---@param entry kanna.Entry
---@return kanna.Line?
local function buttons(entry)
  local line = {}
  for _, action in ipairs(entry.actions) do
    local gap = #line > 0 and ' ' or ''
    vim.list_extend(
      line,
      { { gap }, { ('‹%s›'):format(ui.one_line(action.title)), 'KannaAction' } }
    )
  end
  return #line > 0 and line or nil
end

---@param entry kanna.Entry
local function card_style(entry)
  if entry.kind == 'run' then
    return highlights.run(entry.state, entry)
  elseif entry.question then
    return highlights.status('waiting')
  elseif entry.kind == 'error' or entry.kind == 'cronError' then
    return highlights.status('failed')
  elseif entry.kind == 'missed' then
    return highlights.status('doubtful')
  elseif entry.kind == 'change' then
    return '±', 'KannaCard'
  elseif entry.kind == 'cronArmed' then
    return '◆', 'KannaCard'
  end
  return '·', 'KannaMuted'
end

--- Also for any kind that we do not know.
---@param entry kanna.Entry
---@return kanna.Picture
local function card(entry)
  local icon, group = card_style(entry)
  local bar = { BAR, group }
  local lines = add({}, entry.text, bar, 'KannaText')
  lines[1] = { { icon .. ' ', group }, lines[1] and lines[1][2] }
  if entry.question then
    add(lines, entry.question.diff, bar, diff_group)
  end
  local row = buttons(entry)
  return { lines = vim.list_extend(lines, { row and vim.list_extend({ bar }, row) }) }
end

---@type table<string, fun(entry: kanna.Entry): kanna.Picture>
local kinds = {}

function kinds.user(entry)
  local facts = { time.clock(entry.at) }
  if entry.state == 'cancelled' then
    table.insert(facts, entry.withdrawn and 'withdrawn' or 'stopped')
  elseif entry.state ~= 'running' and entry.state ~= 'completed' then
    table.insert(facts, entry.state)
  end
  table.insert(facts, entry.steered and 'joined the turn' or nil)
  if entry.usage and entry.usage.inputTokens > 0 then
    table.insert(facts, entry.usage.text)
  end
  local heading = {
    { entry.origin == 'run' and '## Job' or '## You', 'KannaUser' },
    { '  ' .. table.concat(facts, ' · '), 'KannaMuted' },
  }
  local bar = { BAR, 'KannaUser' }
  local lines =
    add({ heading }, entry.text, bar, entry.withdrawn and 'KannaWithdrawn' or 'KannaText')
  for _, label in ipairs(entry.attachments or {}) do
    add(lines, '+ ' .. label, bar, 'KannaMuted')
  end
  return { lines = add(lines, entry.note, bar, 'KannaMuted') }
end

function kinds.assistant(entry)
  return { lines = vim.list_extend(markdown(entry.text), { buttons(entry) }) }
end

--- The lines that a unified diff adds and removes. Its headers come before each file's first hunk.
---@param diff string
---@return kanna.Line
local function diff_size(diff)
  local counts, old_left, new_left = { ['+'] = 0, ['-'] = 0 }, 0, 0
  for _, line in ipairs(ui.split(diff)) do
    local sign = line:sub(1, 1)
    local old, new = line:match('^@@ %-%d+,?(%d*) %+%d+,?(%d*) @@')
    if old then
      old_left, new_left = tonumber(old) or 1, tonumber(new) or 1
    elseif old_left + new_left > 0 and sign:find('[-+ ]') then
      counts[sign] = (counts[sign] or 0) + 1
      old_left = old_left - (sign == '+' and 0 or 1)
      new_left = new_left - (sign == '-' and 0 or 1)
    end
  end
  return { { ' +' .. counts['+'], 'KannaAdded' }, { ' -' .. counts['-'], 'KannaRemoved' } }
end

function kinds.tool(entry)
  local tool = entry.tool
  local icon, group = highlights.status(tool.status)
  local nest = entry.parentId and '  ' or ''
  local lines = { { { nest .. icon .. ' ', group }, { ui.one_line(tool.title), 'KannaMuted' } } }
  if tool.status == 'running' and tool.output ~= '' then
    local latest = table.remove(ui.split(vim.trim(tool.output)))
    table.insert(lines[1], { '  ' .. ui.one_line(latest, 40), 'KannaRunning' })
  end
  if tool.diff then
    vim.list_extend(lines[1], diff_size(tool.diff))
    add(lines, tool.diff, { INDENT }, diff_group)
  elseif not tool.title:find(tool.input, 1, true) then
    add(lines, tool.input, { INDENT }, 'KannaText')
  end
  return { lines = add(lines, tool.output, { INDENT }, 'KannaMuted'), folded = #lines > 1 }
end

function kinds.cleared(entry)
  local lines = { { { ('── %s ──'):format(ui.one_line(entry.text)), 'KannaMuted' } } }
  return { lines = add(lines, entry.summary, { INDENT }, 'KannaMuted'), folded = #lines > 1 }
end

kinds.compacted = kinds.cleared
kinds.switched = kinds.cleared

function kinds.thinking(entry)
  local lines =
    { { { entry.state == 'streaming' and '· Thinking…' or '· Thought', 'KannaMuted' } } }
  return { lines = add(lines, entry.text, { INDENT }, 'KannaMuted'), folded = #lines > 1 }
end

function kinds.plan(entry)
  return {
    lines = vim.tbl_map(function(step)
      local icon, group = highlights.status(step.status == 'pending' and 'queued' or step.status)
      return {
        { BAR, 'KannaCard' },
        { icon .. ' ', group },
        { ui.one_line(step.text), 'KannaText' },
      }
    end, entry.steps),
  }
end

--- Once it is settled, what was asked about folds away under the answer.
function kinds.question(entry)
  local question = entry.question
  if question.state == 'open' then
    return card(entry)
  end
  local answers = vim.tbl_map(function(item)
    return table.concat(question.answers[item.id] or { question.state }, ', ')
  end, question.items)
  local answer = table.concat(answers, '; ') .. (question.reason and ': ' .. question.reason or '')
  local heading = ('· %s → '):format(ui.one_line(question.items[1].headline, 40))
  local lines = { { { heading, 'KannaMuted' }, { ui.one_line(answer), 'KannaAction' } } }
  add(lines, entry.text, { INDENT }, 'KannaMuted')
  return { lines = add(lines, question.diff, { INDENT }, diff_group), folded = true }
end

---@param entry kanna.Entry
---@return kanna.Picture
function M.entry(entry)
  return (kinds[entry.kind] or entry.format == 'markdown' and kinds.assistant or card)(entry)
end

return M
