--- Shows what agents have written in the files that are open. Neovim itself looks only when it
--- regains focus or has run a shell command.
local events = require('kanna.events')
local ui = require('kanna.ui')

--- Only where it happens in silence: a prompt would take the keys that the user is typing.
---@param buf integer
local function reloads_quietly(buf)
  local options = vim.bo[buf]
  local autoread = options.autoread == nil and vim.go.autoread or options.autoread
  return autoread
    and options.buftype == ''
    and not options.modified
    and vim.fn.filereadable(vim.api.nvim_buf_get_name(buf)) == 1
end

local reload = ui.throttled(100, function()
  for _, buf in ipairs(vim.fn.getcmdwintype() == '' and vim.api.nvim_list_bufs() or {}) do
    if vim.api.nvim_buf_is_loaded(buf) and reloads_quietly(buf) then
      vim.cmd(('silent checktime %d'):format(buf))
    end
  end
end)

events.on('entry', function(_, entry)
  return entry.tool and entry.tool.status ~= 'running' and reload()
end)

-- Of the chats that are not on screen, we hear only when a turn ends.
events.on('chat', function(chat)
  return chat.status == 'idle' and reload()
end)
