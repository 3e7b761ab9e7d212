--- The options in `vim.g.kanna`. They are read at each use, so they can be set at any time.
local M = {}

---@class kanna.Config
---@field cmd string[] Starts the server.
---@field autoconnect boolean Connect at start-up if a host is running.
---@field project? string|fun(): string The folder that new chats work in.
---@field position 'right'|'left'
---@field width number Columns, or a share of the screen if below 1.
---@field composer_height integer
---@field completion? boolean Open the built-in menu. By default, if no plugin does that.
---@field inlay_hints boolean
---@field keys table<string, string|string[]|false> Buffer-local keys, by the name in `g?`.
local defaults = {
  cmd = { 'kanna-ls' },
  autoconnect = true,
  position = 'right',
  width = 0.45,
  composer_height = 5,
  inlay_hints = true,
  keys = {},
}

local function of_type(...)
  local types = { ... }
  return function(value)
    return vim.list_contains(types, type(value))
  end
end

local function is_positive(value)
  return type(value) == 'number' and value > 0
end

local function is_command(value)
  return vim.islist(value) and #value > 0 and vim.iter(value):all(of_type('string'))
end

local function is_side(value)
  return value == 'right' or value == 'left'
end

local function is_keys(value)
  return type(value) == 'table'
    and vim.iter(vim.tbl_values(value)):all(function(keys)
      return keys == false or type(keys) == 'string' or is_command(keys)
    end)
end

local rules = {
  cmd = { is_command, "a list such as { 'kanna-ls' }" },
  autoconnect = { of_type('boolean'), 'true or false' },
  project = { of_type('string', 'function'), 'a folder, or a function that returns one' },
  position = { is_side, "'right' or 'left'" },
  width = { is_positive, 'a number above 0' },
  composer_height = { is_positive, 'a number above 0' },
  completion = { of_type('boolean'), 'true or false' },
  inlay_hints = { of_type('boolean'), 'true or false' },
  keys = { is_keys, "a table such as { send = '<C-j>', close = false }" },
}

--- An option that is wrong keeps its default.
---@return kanna.Config config
---@return string[] problems
function M.read()
  local config, problems = vim.deepcopy(defaults), {}
  local given = vim.g.kanna or {}
  if type(given) ~= 'table' then
    return config, { 'vim.g.kanna must be a table' }
  end
  for name, value in pairs(given) do
    local rule = rules[name]
    if not rule then
      table.insert(problems, ('vim.g.kanna has no option "%s"'):format(name))
    elseif rule[1](value) then
      config[name] = value
    else
      table.insert(problems, ('vim.g.kanna.%s must be %s'):format(name, rule[2]))
    end
  end
  return config, problems
end

---@return kanna.Config
function M.get()
  local config, problems = M.read()
  for _, problem in ipairs(problems) do
    vim.notify_once('kanna: ' .. problem, vim.log.levels.WARN)
  end
  return config
end

--- The folder that new chats work in, on the host's machine.
---@return string
function M.project()
  local project = M.get().project
  if type(project) == 'function' then
    project = project()
  end
  local cwd = vim.fn.getcwd()
  return project or vim.fs.root(cwd, '.git') or cwd
end

return M
