if vim.g.loaded_kanna then
  return
end
vim.g.loaded_kanna = true

if vim.fn.has('nvim-0.11') == 0 then
  vim.notify('kanna needs Neovim 0.11 or newer', vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command('Kanna', function(call)
  require('kanna.commands').run(call)
end, {
  desc = 'Agent chats and scheduled jobs',
  nargs = '*',
  range = true,
  complete = function(lead, line, position)
    return require('kanna.commands').complete(lead, line:sub(1, position))
  end,
})

for name in
  ('open toggle new chats answer cancel provider model permissions inbox jobs tasks next changes news'):gmatch(
    '%S+'
  )
do
  vim.keymap.set('n', ('<Plug>(kanna-%s)'):format(name), ('<Cmd>Kanna %s<CR>'):format(name))
end
vim.keymap.set({ 'n', 'x' }, '<Plug>(kanna-send)', function()
  return vim.fn.mode() == 'n' and '<Cmd>.Kanna send<CR>' or ':Kanna send<CR>'
end, { expr = true, silent = true })
vim.keymap.set({ 'n', 'x' }, '<Plug>(kanna-task)', ':Kanna task<CR>', { silent = true })

-- A Neovim with no screen would use up pop-ups that nobody sees.
local autoconnect = vim.schedule_wrap(function()
  require('kanna.autoconnect')()
end)
if vim.v.vim_did_enter == 1 and #vim.api.nvim_list_uis() > 0 then
  autoconnect()
else
  local group = vim.api.nvim_create_augroup('kanna', {})
  vim.api.nvim_create_autocmd('UIEnter', { group = group, once = true, callback = autoconnect })
end
