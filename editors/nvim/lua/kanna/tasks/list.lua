--- This project's tasks and backlog items by state, and going from one review to the next.
local Table = require('kanna.jobs.table')
local actions = require('kanna.actions')
local bottom = require('kanna.bottom')
local config = require('kanna.config')
local connection = require('kanna.connection')
local events = require('kanna.events')
local keys = require('kanna.keys')
local review = require('kanna.review')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

local PAGE = 100
local MORE = { id = 'more' }
local LOOKS = {
  question = { '?', 'KannaWaiting' },
  review = { '±', 'KannaCard' },
  failed = { '✗', 'KannaFailed' },
  working = { '●', 'KannaRunning' },
  queued = { '○', 'KannaMuted' },
  done = { '✓', 'KannaCompleted' },
}
local HINTS = {
  { 'actions', 'open' },
  { 'next_review', 'next review' },
  { 'apply', 'apply' },
  { 'help', 'keys' },
}

---@type { table: kanna.Table, project: string, wanted: integer }?
local shown
--- Where the last review stood among those that wait. Once it is settled, the next is there.
local place = 1

--- Fetch pages until there are `most` tasks. `done` also gets the last page.
---@param list fun(params: table, done: fun(page: table))
---@param done fun(tasks: kanna.Task[], page: table)
local function fetch(list, params, most, done, tasks)
  list(vim.tbl_extend('force', params, { limit = PAGE }), function(page)
    tasks = vim.list_extend(tasks or {}, page.tasks)
    if page.cursor and #tasks < most then
      fetch(list, vim.tbl_extend('force', params, { before = page.cursor }), most, done, tasks)
    else
      done(tasks, page)
    end
  end)
end

---@param tasks kanna.Task[]
---@param width integer
---@return kanna.Row[]
local function rows_of(tasks, width)
  local function widest(text_of)
    return vim.iter(tasks):fold(0, function(most, task)
      return math.max(most, vim.fn.strdisplaywidth(text_of(task) or ''))
    end)
  end
  local function column(text, cells)
    return cells > 0 and ui.cell(text or '', cells) .. '  ' or ''
  end
  local function cost(task)
    return task.usage and task.usage.text
  end
  local titles = widest(function(task)
    return task.title
  end)
  local verdicts = widest(function(task)
    return task.verdict
  end)
  local costs = widest(cost)
  return vim.tbl_map(function(task)
    local icon, group = unpack(LOOKS[task.state] or LOOKS.queued)
    local line = {
      { icon .. ' ' .. ui.cell(task.state, 9), group },
      { column(task.title, math.min(titles, math.floor(width / 3))) },
      { column(task.verdict, verdicts), 'KannaCard' },
      { column(cost(task), costs), 'KannaMuted' },
      {
        ui.one_line(task.detail or ''),
        actions.find(task.actions, 'update') and 'KannaWaiting' or 'KannaMuted',
      },
    }
    return { line = line, item = task }
  end, tasks)
end

local function load()
  local view = shown
  if not (view and view.table:exists()) then
    return
  end
  fetch(wire.background.list_tasks, { project = view.project }, view.wanted, function(tasks, page)
    local win = vim.fn.win_findbuf(view.table.buf)[1]
    if not win then
      return
    end
    local rows = rows_of(tasks, vim.api.nvim_win_get_width(win))
    if page.cursor then
      table.insert(
        rows,
        { line = keys.hints({ 'actions', 'on this line loads more' }), item = MORE }
      )
    end
    view.table:draw(#rows > 0 and rows or { bottom.note('No tasks. Start one with :Kanna task') })
    local title = { { 'Tasks', 'KannaTitle' }, { '  ' .. page.summary, 'KannaMuted' } }
    ui.set_options(win, { winbar = ui.bar(title, keys.hints(unpack(HINTS))) })
  end)
end

---@param done fun(waiting: kanna.Task[], index: integer?) With the place of `change_id`.
local function find_review(change_id, done)
  local params = { project = shown and shown.project or config.project(), state = 'review' }
  fetch(wire.list_tasks, params, math.huge, function(waiting)
    local index = vim.iter(ipairs(waiting)):find(function(_, task)
      return task.changeId == change_id
    end)
    done(waiting, index)
  end)
end

function M.next_review()
  local current = review.change_id()
  find_review(current, function(waiting, index)
    place = (index or place - 1) % math.max(#waiting, 1) + 1
    if not waiting[place] or waiting[place].changeId == current then
      return ui.notify('No other task awaits review')
    end
    review.pick(waiting[place].changeId)
  end)
end

---@param task kanna.Task
local function offer(task)
  ui.menu(task.title, actions.menu(task.actions))
end

---@param task kanna.Task
local function open(task)
  if task == MORE then
    shown.wanted = shown.wanted + PAGE
    load()
  elseif task.changeId then
    review.pick(task.changeId)
    find_review(task.changeId, function(_, index)
      place = index or 1
    end)
  elseif task.chatId then
    events.emit(task.state == 'question' and 'answer' or 'show_chat', task.chatId)
  else
    offer(task)
  end
end

function M.show()
  local project = config.project()
  connection.connect()
  shown = { table = Table.new('kanna-tasks'), project = project, wanted = PAGE }
  local function on_task(action)
    return shown.table:on_item(function(task)
      return task ~= MORE and action(task)
    end)
  end
  local function pressing(key, command)
    local function press(task)
      actions.press_named(task.actions, command or key)
    end
    return { key, on_task(press) }
  end
  keys.bind(shown.table.buf, {
    { 'actions', shown.table:on_item(open) },
    { 'menu', on_task(offer) },
    { 'next_review', M.next_review },
    pressing('apply'),
    pressing('update'),
    pressing('discard'),
    pressing('run', 'run_task'),
    pressing('stop', 'stop_task'),
    pressing('dismiss', 'dismiss_task'),
    { 'close', '<Cmd>close<CR>' },
  })
  bottom.enter(shown.table.buf, 'Tasks', keys.hints(unpack(HINTS)))
  ui.rename(shown.table.buf, 'kanna://tasks')
  load()
end

-- Every step of every run is news, and one listing does for all that come close together.
local load_soon = ui.throttled(200, function()
  return connection.client and load()
end)
for _, event in ipairs({ 'stale_tasks', 'change', 'connected' }) do
  events.on(event, load_soon)
end
events.on('next_review', M.next_review)

return M
