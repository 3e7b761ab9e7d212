--- Buffer-local keys, and the `g?` window that lists them.
local config = require('kanna.config')
local ui = require('kanna.ui')

local M = {}

--- By the name under which `vim.g.kanna.keys` changes them.
---@type table<string, { [1]: string|string[], [2]: string, mode: string|string[]? }>
M.defaults = {
  send = { '<CR>', 'Send, or answer the waiting question' },
  send_insert = { '<C-s>', 'Send, in Insert mode', mode = 'i' },
  steer = { '<LocalLeader>s', 'Send into the running turn' },
  steer_insert = { '<M-s>', 'The same, in Insert mode', mode = 'i' },
  older = { '<Up>', 'Your message before, on the first line', mode = { 'n', 'i' } },
  newer = { '<Down>', 'The one after, on the last line', mode = { 'n', 'i' } },
  cancel_insert = { '<C-c>', 'Stop the turn, in Insert mode', mode = 'i' },
  actions = { '<CR>', 'Act on what is under the cursor' },
  compose = { { 'i', 'a' }, 'Write a message' },
  open_file = { { 'gf', 'gF' }, 'Open the file under the cursor' },
  next_message = { ']]', 'Next message or run' },
  previous_message = { '[[', 'Previous message or run' },
  cancel = { '<C-c>', 'Stop the turn' },
  chats = { '<LocalLeader>c', 'Pick a chat' },
  new = { '<LocalLeader>n', 'Start a chat' },
  provider = { '<LocalLeader>v', 'Choose the provider' },
  model = { '<LocalLeader>m', 'Choose the model' },
  permissions = { '<LocalLeader>p', 'Choose the permissions' },
  jobs = { '<LocalLeader>j', 'List all jobs' },
  pause = { 'p', 'Pause or resume the job' },
  run = { 'r', 'Run the job now' },
  stop = { 's', "Stop the job's run" },
  edit = { 'e', 'Edit the job' },
  remove = { 'dd', 'Remove the job' },
  runs = { 'R', "Show the job's runs" },
  open_chat = { 'o', "Open the job's chat" },
  apply = { 'a', 'Apply the change' },
  update = { 'U', "Update the change to today's base" },
  next_review = { ']r', 'Review the next task' },
  menu = { 'm', 'Offer all its actions' },
  undo = { 'u', 'Undo the change' },
  discard = { 'X', 'Discard the change' },
  publish = { 'gp', 'Publish the change as a pull request' },
  branch = { 'gb', 'Make a branch of the change' },
  ask = { 'c', 'Ask for changes' },
  dismiss = { 'dd', 'Dismiss the item' },
  dismiss_all = { 'D', 'Dismiss all that can be' },
  back = { '-', 'Back to the jobs' },
  close = { 'q', 'Close' },
  help = { 'g?', 'Show these keys' },
}

---@param name string
---@return string[]
local function keys_of(name)
  local keys = config.get().keys[name]
  if keys == nil then
    keys = M.defaults[name][1]
  end
  return type(keys) == 'string' and { keys } or keys or {}
end

--- The keys as the user would type them.
---@param name string
---@return string
function M.label(name)
  local leader = vim.fn.keytrans(vim.g.maplocalleader or '\\')
  return (table.concat(keys_of(name), ' '):gsub('<LocalLeader>', { ['<LocalLeader>'] = leader }))
end

--- A reminder such as `p pause  g? keys`, without the keys that are switched off.
---@param ... [string, string] The name of a key, and a word for it.
---@return kanna.Line
function M.hints(...)
  local line = {}
  for _, hint in ipairs({ ... }) do
    local label = M.label(hint[1])
    if label ~= '' then
      table.insert(line, { (#line > 0 and '  ' or '') .. label, 'KannaKey' })
      table.insert(line, { ' ' .. hint[2], 'KannaMuted' })
    end
  end
  return line
end

---@param names string[]
local function show_help(names)
  local lines = {}
  for _, name in ipairs(names) do
    if M.label(name) ~= '' then
      table.insert(lines, {
        { ' ' .. ui.cell(M.label(name), 10), 'KannaKey' },
        { ui.cell(M.defaults[name][2], 38) },
        { name, 'KannaMuted' },
      })
    end
  end
  local buf = ui.view('kanna-keys', function() end)
  ui.write(buf, 0, -1, lines)
  local width = 66
  local win = vim.api.nvim_open_win(buf, true, {
    relative = 'editor',
    row = (vim.o.lines - #lines) / 2 - 2,
    col = (vim.o.columns - width) / 2,
    width = width,
    height = #lines,
    style = 'minimal',
    border = vim.o.winborder == '' and 'rounded' or nil,
    title = ' Keys ',
  })
  ui.dress(win, { winbar = '' })
  local close = vim.schedule_wrap(function()
    return vim.api.nvim_win_is_valid(win) and vim.api.nvim_win_close(win, true)
  end)
  for _, key in ipairs({ 'q', '<Esc>', 'g?' }) do
    vim.keymap.set('n', key, '<Cmd>close<CR>', { buffer = buf, nowait = true })
  end
  vim.api.nvim_create_autocmd('WinLeave', { buffer = buf, callback = close })
end

--- The name of a key, and what it does. While `when` says no, the key keeps its usual meaning.
---@alias kanna.Binding { [1]: string, [2]: string|fun(), when: (fun(): boolean)? }

--- For an expression mapping, which may not itself change a buffer.
---@param key string
---@param binding kanna.Binding
local function conditional(key, binding)
  return function()
    if not binding.when() then
      return key
    end
    M.pending = binding[2]
    return "<Cmd>lua require('kanna.keys').pending()<CR>"
  end
end

---@param buf integer
---@param bindings kanna.Binding[] In the order of the help.
function M.bind(buf, bindings)
  local names = {}
  local function help()
    show_help(names)
  end
  for _, binding in ipairs(vim.list_extend(vim.list_slice(bindings), { { 'help', help } })) do
    local name = binding[1]
    table.insert(names, name)
    for _, key in ipairs(keys_of(name)) do
      local options = { buffer = buf, nowait = true, desc = M.defaults[name][2] }
      local run = binding.when and conditional(key, binding) or binding[2]
      options.expr = binding.when ~= nil
      vim.keymap.set(M.defaults[name].mode or 'n', key, run, options)
    end
  end
end

return M
