-- Starts the Neovim under test, and lets a test call its API with one line of JSON each way.
-- That Neovim runs its own main loop, so typed keys, modes and menus behave as they do for a user.
local command = { vim.v.progpath, '--embed', '--headless', '-n', '-i', 'NONE', unpack(arg) }
local child = vim.fn.jobstart(command, { rpc = true })

for line in io.lines() do
  local ok, result = pcall(vim.rpcrequest, child, unpack(vim.json.decode(line)))
  io.stdout:write(vim.json.encode({ ok = ok, result = result }), '\n')
  io.stdout:flush()
end

vim.rpcnotify(child, 'nvim_command', 'qall!')
vim.fn.jobwait({ child }, 10000)
