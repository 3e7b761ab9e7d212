--- What every view needs: scratch buffers, styled lines, bars, menus and messages.
require('kanna.highlights')
local config = require('kanna.config')

local M = {}

--- Pieces of text, each with its highlight group.
---@alias kanna.Line { [1]: string, [2]: string? }[]

local namespace = vim.api.nvim_create_namespace('kanna')

---@param text string
---@param width? integer Cut it to this many cells.
---@return string
function M.one_line(text, width)
  local line = vim.trim((text:gsub('[%z%c]+', ' ')))
  if not width or vim.api.nvim_strwidth(line) <= width then
    return line
  end
  line = vim.fn.strcharpart(line, 0, width - 1, 1)
  while line ~= '' and vim.api.nvim_strwidth(line) >= width do
    line = vim.fn.strcharpart(line, 0, vim.fn.strcharlen(line) - 1, 1)
  end
  return line .. '…'
end

--- Put the name of its project before a text, unless that is the editor's own.
---@param project string
---@param text string
---@return string
function M.in_project(project, text)
  return project == config.project() and text or ('%s: %s'):format(vim.fs.basename(project), text)
end

--- One line of exactly `width` cells.
---@param text string
---@param width integer
function M.cell(text, width)
  local line = M.one_line(text, width)
  return line .. (' '):rep(width - vim.api.nvim_strwidth(line))
end

---@param text string
---@return string[]
function M.split(text)
  return vim.split((text:gsub('\r\n', '\n')), '\n', { plain = true })
end

local function is_typing()
  return vim.api.nvim_get_mode().mode:find('^[iR]') ~= nil
end

--- "-- INSERT --" would be drawn over a message at once, and the composer is mostly in that mode.
local function free_message_line()
  if vim.o.showmode and is_typing() then
    vim.o.showmode = false
    vim.cmd.redraw()
    local group = vim.api.nvim_create_augroup('kanna.showmode', {})
    vim.api.nvim_create_autocmd('ModeChanged', {
      group = group,
      -- Later, since a `:normal` that scrolls the transcript leaves Insert mode for a moment.
      callback = vim.schedule_wrap(function()
        if not is_typing() then
          vim.o.showmode = true
          vim.api.nvim_clear_autocmds({ group = group })
        end
      end),
    })
  end
end

---@param text string
---@param level? integer
function M.notify(text, level)
  free_message_line()
  vim.notify('kanna: ' .. text, level or vim.log.levels.INFO)
end

local last_error, last_error_at = nil, 0

--- A lost connection fails all requests at once. That is one piece of news.
---@param text string
function M.error(text)
  if text ~= last_error or vim.uv.now() - last_error_at > 200 then
    last_error, last_error_at = text, vim.uv.now()
    -- Scheduled, because an error message inside a command or an autocommand aborts it.
    vim.schedule(function()
      M.notify(text, vim.log.levels.ERROR)
    end)
  end
end

--- A function that has `action` run `ms` later, once for all the calls in between.
---@param ms integer
---@param action fun()
---@return fun()
function M.throttled(ms, action)
  local due = false
  return function()
    if not due then
      due = true
      vim.defer_fn(function()
        due = false
        action()
      end, ms)
    end
  end
end

--- Take the name from whatever holds it, such as a buffer left by a restored session.
---@param buf integer
---@param name string
function M.rename(buf, name)
  local old = vim.api.nvim_buf_get_name(buf)
  if old == name then
    return
  end
  local function wipe(unwanted)
    for _, other in ipairs(vim.api.nvim_list_bufs()) do
      if other ~= buf and vim.api.nvim_buf_get_name(other) == unwanted then
        vim.api.nvim_buf_delete(other, { force = true })
      end
    end
  end
  wipe(name)
  vim.api.nvim_buf_set_name(buf, name)
  -- Renaming leaves an empty buffer behind under the old name.
  if old ~= '' then
    wipe(old)
  end
end

--- A read-only buffer that lasts while a window shows it.
---@param filetype string
---@param redraw fun() Fills it again after `:edit`.
---@return integer buf
function M.view(filetype, redraw)
  local buf = vim.api.nvim_create_buf(false, true)
  local options = vim.bo[buf]
  options.bufhidden, options.undolevels = 'wipe', -1
  options.modeline, options.modifiable = false, false
  options.filetype = filetype
  vim.api.nvim_create_autocmd('BufReadCmd', {
    buffer = buf,
    callback = function()
      redraw()
    end,
  })
  return buf
end

--- Neovim needs one window, so an empty one takes the place of the last.
---@param win integer
function M.close(win)
  local splits = vim.tbl_filter(function(each)
    return vim.api.nvim_win_get_config(each).relative == ''
  end, vim.api.nvim_list_wins())
  if #splits == 1 then
    vim.cmd.new()
  end
  vim.api.nvim_win_close(win, true)
end

--- Options for as long as the window shows its present buffer.
---@param win integer
---@param options table<string, any>
function M.set_options(win, options)
  for name, value in pairs(options) do
    local where = { win = win, scope = 'local' }
    -- Setting one redraws, also to the same value.
    if vim.api.nvim_get_option_value(name, where) ~= value then
      vim.api.nvim_set_option_value(name, value, where)
    end
  end
end

--- Turn off what helps in code and only takes room here.
---@param win integer
---@param options table<string, any>
function M.dress(win, options)
  local plain = {
    number = false,
    relativenumber = false,
    signcolumn = 'no',
    statuscolumn = '',
    foldcolumn = '0',
    colorcolumn = '',
    cursorline = false,
    list = false,
    spell = false,
    wrap = false,
    linebreak = true,
    diff = false,
    scrollbind = false,
    cursorbind = false,
    scrolloff = 0,
    fillchars = 'eob: ,fold: ',
  }
  M.set_options(win, vim.tbl_extend('force', plain, options))
end

---@param line kanna.Line
---@return string
local function text_of(line)
  local text = ''
  for _, piece in ipairs(line) do
    text = text .. piece[1]
  end
  return text
end

--- Replace the rows from `first` up to `last`, counted from 0.
---@param buf integer
---@param first integer
---@param last integer
---@param lines kanna.Line[]
function M.write(buf, first, last, lines)
  if first ~= last then
    vim.api.nvim_buf_clear_namespace(buf, namespace, first, last)
  end
  vim.bo[buf].modifiable = true
  vim.api.nvim_buf_set_lines(buf, first, last, false, vim.tbl_map(text_of, lines))
  vim.bo[buf].modifiable = false
  for index, line in ipairs(lines) do
    local column = 0
    for _, piece in ipairs(line) do
      local text, group = piece[1], piece[2]
      if group then
        local mark = { end_col = column + #text, hl_group = group }
        vim.api.nvim_buf_set_extmark(buf, namespace, first + index - 1, column, mark)
      end
      column = column + #text
    end
  end
end

--- A row as `write` left it.
---@param buf integer
---@param row integer Counted from 0.
---@return kanna.Line
function M.read(buf, row)
  local text = vim.api.nvim_buf_get_lines(buf, row, row + 1, true)[1]
  return vim.tbl_map(function(mark)
    return { text:sub(mark[3] + 1, mark[4].end_col), mark[4].hl_group }
  end, vim.api.nvim_buf_get_extmarks(buf, namespace, { row, 0 }, { row, -1 }, { details = true }))
end

--- A value for 'winbar' or 'statusline' in which no text can act as an item.
---@param left kanna.Line
---@param right? kanna.Line
---@return string
function M.bar(left, right)
  local function items(line)
    return table.concat(vim.tbl_map(function(piece)
      local text = piece[1]:gsub('[%z%c]', ' '):gsub('%%', '%%%%')
      return piece[2] and ('%%#%s#%s%%*'):format(piece[2], text) or text
    end, line))
  end
  return (' %s%%= %s '):format(items(left), items(right or {}))
end

---@class kanna.MenuItem
---@field label string
---@field run fun()

---@param label string
---@param action function Called with the further arguments.
---@return kanna.MenuItem
function M.item(label, action, ...)
  local arguments, count = { ... }, select('#', ...)
  return {
    label = label,
    run = function()
      action(unpack(arguments, 1, count))
    end,
  }
end

--- Offer `items` through the user's own picker.
---@param prompt string
---@param items kanna.MenuItem[]
function M.menu(prompt, items)
  vim.ui.select(items, {
    prompt = M.one_line(prompt, 200),
    kind = 'kanna',
    format_item = function(item)
      return (item.label:gsub('[%z%c]', ' '))
    end,
  }, function(item)
    return item and item.run()
  end)
end

--- Nothing happens if the user leaves it empty.
---@param prompt string
---@param default string
---@param done fun(text: string)
function M.input(prompt, default, done)
  vim.ui.input({ prompt = M.one_line(prompt, 200) .. ': ', default = default }, function(text)
    return text and text:find('%S') and done(text)
  end)
end

---@param question string
---@param verb string
---@param run fun()
function M.confirm(question, verb, run)
  M.menu(question, { { label = verb, run = run }, { label = 'Cancel', run = function() end } })
end

return M
