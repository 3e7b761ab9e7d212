--- A change in a tab page of its own: its card, one file in diff mode, and its files in the
--- quickfix list.
local actions = require('kanna.actions')
local events = require('kanna.events')
local keys = require('kanna.keys')
local sides = require('kanna.review.sides')
local time = require('kanna.time')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

local MOST_CARD_ROWS, MOST_FILE_ROWS = 10, 6
local VERDICTS = {
  verified = { '✓', 'KannaCompleted' },
  unproven = { '!', 'KannaWaiting' },
  failed = { '✗', 'KannaFailed' },
}
local VERBS = { 'update', 'apply', 'undo', 'discard', 'publish', 'branch', 'ask' }

---@class kanna.Review
---@field change kanna.Change
---@field tab integer
---@field card integer A buffer.
---@field left integer
---@field right integer
---@field buffers integer[]
---@field list? integer The id of its quickfix list.
local review ---@type kanna.Review?

local function close()
  local closing = review
  review = nil
  if not closing then
    return
  end
  if vim.api.nvim_tabpage_is_valid(closing.tab) then
    if #vim.api.nvim_list_tabpages() == 1 then
      vim.cmd.tabnew()
    end
    vim.cmd.tabclose(tostring(vim.api.nvim_tabpage_get_number(closing.tab)))
  end
  -- Give the user their own list back.
  if vim.fn.getqflist({ id = 0 }).id == closing.list then
    vim.fn.setqflist({}, 'r', { items = {} })
    vim.cmd('silent! colder')
  end
  for _, buf in ipairs(vim.tbl_filter(vim.api.nvim_buf_is_valid, closing.buffers)) do
    vim.api.nvim_buf_delete(buf, { force = true })
  end
end

---@param buf integer
local function bind_keys(buf)
  local bindings = vim.tbl_map(function(verb)
    return {
      verb,
      function()
        actions.press_named(review.change.actions, verb)
      end,
    }
  end, VERBS)
  local function offer()
    if review.change.supersededBy then
      return M.pick(review.change.supersededBy)
    end
    ui.menu(review.change.title, actions.menu(review.change.actions))
  end
  local function next_review()
    events.emit('next_review')
  end
  local others = { { 'next_review', next_review }, { 'actions', offer }, { 'close', close } }
  keys.bind(buf, vim.list_extend(bindings, others))
end

local function draw_card()
  local change, win = review.change, vim.fn.win_findbuf(review.card)[1]
  if not win then
    return
  end
  local lines = {}
  local function add(text, group)
    for _, line in ipairs(text and ui.split(vim.trim(text)) or {}) do
      table.insert(lines, { { line, group } })
    end
  end
  if change.supersededBy then
    add(
      ('! A newer change replaces this one. %s opens it.'):format(keys.label('actions')),
      'KannaWaiting'
    )
  end
  if change.check then
    local icon, group = unpack(VERDICTS[change.check.verdict])
    add(icon .. ' ' .. change.check.text, group)
    for _, reason in ipairs(change.check.reasons) do
      add(reason, group)
    end
  end
  local size = ('%d file%s'):format(change.fileCount, change.fileCount == 1 and '' or 's')
  local listed = #change.files < change.fileCount and ('%d listed'):format(#change.files) or nil
  add(
    table.concat(
      { change.state, size, ('+%d -%d'):format(change.added, change.removed), listed },
      ' · '
    )
  )
  add(change.isolated and ('Based on %s (%.7s)'):format(change.base, change.baseCommit) or nil)
  add(change.branch and 'On the branch ' .. change.branch)
  add(change.pullRequest and 'Published: ' .. change.pullRequest.text)
  add(change.failed and '✗ The run that made it failed' or nil, 'KannaFailed')
  for _, warning in ipairs(change.warnings) do
    add('! ' .. warning, 'KannaWaiting')
  end
  add(change.description)
  add(change.verifyOutput ~= '' and change.verifyOutput or nil, 'KannaMuted')
  ui.write(review.card, 0, -1, lines)
  local hints = {}
  for _, verb in ipairs(VERBS) do
    table.insert(hints, actions.find(change.actions, verb) and { verb, verb } or nil)
  end
  vim.list_extend(hints, { { 'next_review', 'next' }, { 'close', 'close' } })
  local title = { { ui.one_line(ui.in_project(change.project, change.title), 50), 'KannaTitle' } }
  local bar = ui.bar(title, keys.hints(unpack(hints)))
  ui.dress(
    win,
    { wrap = true, winfixbuf = true, winfixheight = true, winbar = bar, statusline = ' ' }
  )
  local rows = vim.api.nvim_win_text_height(win, {}).all
  vim.api.nvim_win_set_height(win, math.min(rows, MOST_CARD_ROWS) + 1)
end

--- A quickfix item. Its file is fetched when the user goes to it.
---@param shown kanna.Review
---@param file kanna.ChangedFile
local function item_of(shown, file)
  local name, buffers, is_loaded = ui.one_line(file.path), {}, false
  local function compare()
    local wins = vim.tbl_filter(vim.api.nvim_win_is_valid, { shown.left, shown.right })
    if #wins == 2 and vim.api.nvim_win_get_buf(shown.right) == buffers.after then
      ui.set_options(shown.left, { winfixbuf = false })
      vim.api.nvim_win_set_buf(shown.left, buffers.before)
      local old_name = ui.one_line(file.oldPath or file.path)
      ui.set_options(
        shown.left,
        { winfixbuf = true, statusline = ui.bar({ { 'before: ' .. old_name } }) }
      )
      local mark = { { file.caution or '', 'KannaWaiting' } }
      ui.set_options(shown.right, { statusline = ui.bar({ { 'after: ' .. name } }, mark) })
      sides.compare(shown.left, shown.right)
    end
  end
  local function load()
    is_loaded = false
    sides.load(shown.change.id, file, buffers, function()
      is_loaded = true
      bind_keys(buffers.before)
      compare()
    end)
    bind_keys(buffers.after)
  end
  local number = #shown.buffers / 2 + 1
  buffers.before = sides.new_buffer(('%d/before/%s'):format(number, name))
  buffers.after = sides.new_buffer(('%d/after/%s'):format(number, name), load)
  vim.list_extend(shown.buffers, { buffers.before, buffers.after })
  vim.api.nvim_create_autocmd('BufWinEnter', {
    buffer = buffers.after,
    callback = vim.schedule_wrap(function()
      return is_loaded and compare()
    end),
  })
  return { bufnr = buffers.after, module = name, text = sides.describe(file), valid = 1 }
end

---@param change kanna.Change
local function open(change)
  close()
  vim.cmd.stopinsert()
  vim.cmd.tabnew()
  vim.bo.bufhidden = 'wipe'
  local shown = { change = change, buffers = {}, tab = vim.api.nvim_get_current_tabpage() }
  review = shown
  shown.right = vim.api.nvim_get_current_win()
  shown.left = vim.api.nvim_open_win(0, false, { split = 'left' })
  shown.card = ui.view('kanna-change', draw_card)
  vim.api.nvim_open_win(shown.card, false, { win = -1, split = 'above', height = 3 })
  ui.rename(shown.card, 'kanna://review')
  bind_keys(shown.card)
  local items = vim.tbl_map(function(file)
    return item_of(shown, file)
  end, change.files)
  vim.fn.setqflist({}, ' ', { title = ui.one_line(change.title), items = items, nr = '$' })
  shown.list = vim.fn.getqflist({ id = 0 }).id
  vim.cmd.copen({ count = math.min(#items, MOST_FILE_ROWS), mods = { split = 'botright' } })
  vim.api.nvim_set_current_win(shown.right)
  vim.cmd('silent cfirst')
  draw_card()
end

---@param id string
local function show(id)
  -- Not brief, so that it is measured against today's base.
  wire.get_change({ changeId = id }, function(result)
    open(result.change)
  end)
end

---@return string? id Of the change under review.
function M.change_id()
  return review and review.change.id
end

--- Review the change with this id, or pick one: the open ones first, then the newest.
---@param id? string
function M.pick(id)
  if id then
    return show(id)
  end
  wire.list_changes({ state = 'open' }, function(waiting)
    wire.list_changes({ limit = 15 }, function(newest)
      local settled = vim.tbl_filter(function(change)
        return change.state ~= 'open'
      end, newest.changes)
      local menu = vim
        .iter(vim.list_extend(settled, waiting.changes))
        :rev()
        :map(function(change)
          local facts =
            { change.state, vim.fs.basename(change.project), time.clock(change.createdAt) }
          return ui.item(
            ui.cell((change.check and change.check.label .. ' · ' or '') .. change.title, 40)
              .. '  '
              .. table.concat(facts, ' · '),
            show,
            change.id
          )
        end)
        :totable()
      if #menu == 0 then
        return ui.notify('No agent has changed a file yet')
      end
      ui.menu('Changes', menu)
    end)
  end)
end

events.on('show_change', show)

-- The chat that comes into sight needs the room, and its turn will supersede this change.
events.on('asked_for_changes', close)

---@param change kanna.Change
local function follow(change)
  if review and review.change.id == change.id then
    review.change = change
    if change.state == 'discarded' then
      close()
    else
      draw_card()
    end
  end
end

events.on('change', follow)

-- It may have been settled while there was no connection.
events.on('connected', function()
  return review
    and wire.get_change({ changeId = review.change.id, brief = true }, function(result)
      follow(result.change)
    end)
end)

vim.api.nvim_create_autocmd('TabClosed', {
  group = vim.api.nvim_create_augroup('kanna.review', {}),
  callback = vim.schedule_wrap(function()
    return review and not vim.api.nvim_tabpage_is_valid(review.tab) and close()
  end),
})

return M
