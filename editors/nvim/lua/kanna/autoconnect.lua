--- Joins a host that is running, for its findings and pop-ups. Starts none, and loads the rest of
--- the plugin only if there is one.
local config = require('kanna.config')

return function()
  local options = config.get()
  if not options.autoconnect or vim.fn.executable(options.cmd[1]) == 0 then
    return
  end
  vim.system(
    vim.list_extend(vim.list_slice(options.cmd), { 'status' }),
    -- Without a terminal, `ssh` cannot ask for a password on top of the editor.
    { detach = true, stdout = false, stderr = false },
    vim.schedule_wrap(function(status)
      if status.code == 0 then
        require('kanna.listeners')
        require('kanna.connection').connect()
      end
    end)
  )
end
