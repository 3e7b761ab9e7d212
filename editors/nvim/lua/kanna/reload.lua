--- Shows what agents have written in the files that are open. Neovim itself looks only when it
--- regains focus or has run a shell command.
local events = require('kanna.events')
local ui = require('kanna.ui')

---@param buf integer
local function is_file(buf)
  return vim.api.nvim_buf_is_loaded(buf)
    and vim.bo[buf].buftype == ''
    and vim.fn.filereadable(vim.api.nvim_buf_get_name(buf)) == 1
end

--- Neovim would ask what to do, and its prompt would take the keys that the user is typing.
---@param buf integer
local function check_unsaved(buf)
  local handler = vim.api.nvim_create_autocmd('FileChangedShell', {
    buffer = buf,
    callback = function(event)
      vim.v.fcs_choice = ''
      local name = ui.one_line(vim.fn.fnamemodify(event.file, ':~:.'))
      vim.schedule(function()
        ui.notify(name .. ' changed on disk, and its buffer is unsaved', vim.log.levels.WARN)
      end)
    end,
  })
  vim.cmd(('silent checktime %d'):format(buf))
  vim.api.nvim_del_autocmd(handler)
end

local reload = ui.throttled(100, function()
  local buffers = vim.fn.getcmdwintype() == '' and vim.api.nvim_list_bufs() or {}
  for _, buf in ipairs(vim.tbl_filter(is_file, buffers)) do
    local options = vim.bo[buf]
    if options.modified then
      check_unsaved(buf)
    elseif options.autoread == nil and vim.go.autoread or options.autoread then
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

-- Applying or undoing a change writes files too.
events.on('change', reload)
