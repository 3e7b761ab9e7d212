--- `:checkhealth kanna`. It starts no host.
local config = require('kanna.config')
local connection = require('kanna.connection')
local wire = require('kanna.wire')

local M = {}

local PATIENCE_MS = 15000

local function ask(request, params)
  local answer, ended
  local function finish(result)
    answer, ended = result, true
  end
  request(params, finish, function()
    finish(nil)
  end)
  vim.wait(PATIENCE_MS, function()
    return ended
  end)
  if not answer then
    vim.health.error('The host did not answer', 'Run `kanna-ls doctor`')
  end
  return answer
end

local function check_options()
  local _, problems = config.read()
  for _, problem in ipairs(problems) do
    vim.health.error(problem, ':help kanna-options')
  end
  if #problems == 0 then
    vim.health.ok('The options are valid')
  end
end

local function check_program()
  local cmd = config.read().cmd
  if vim.fn.executable(cmd[1]) == 0 then
    return vim.health.error(cmd[1] .. ' is not installed or not on PATH', ':help kanna-install')
  end
  local result = vim.system(vim.list_extend(cmd, { '--version' })):wait(PATIENCE_MS)
  if result.code == 0 then
    vim.health.ok(vim.trim(result.stdout))
  else
    vim.health.error(('`%s` failed: %s'):format(table.concat(cmd, ' '), vim.trim(result.stderr)))
  end
end

local function check_host()
  if wire.server_version() ~= wire.VERSION then
    local advice = 'Install the plugin and kanna-ls from the same clone'
    return vim.health.error('The host speaks another version of the protocol', advice)
  end
  local host = ask(wire.host_status, {})
  if not host then
    return
  end
  vim.health.ok(('Connected to host %s (pid %d)'):format(host.version, host.pid))
  for _, problem in ipairs(host.problems) do
    vim.health.warn(problem)
  end
  local listed = ask(wire.list_providers, { project = config.project() })
  for _, provider in ipairs(listed and listed.providers or {}) do
    if provider.ready then
      vim.health.ok(provider.name .. ' is ready')
    else
      local report = provider.name == listed.default and vim.health.warn or vim.health.info
      report(('%s: %s'):format(provider.name, provider.missing))
    end
  end
end

function M.check()
  vim.health.start('Plugin')
  check_options()
  check_program()
  vim.health.start('Host')
  if connection.client then
    check_host()
  else
    vim.health.info('Not connected. To check the host and the providers, first :Kanna connect')
  end
end

return M
