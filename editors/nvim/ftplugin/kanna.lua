if vim.b.did_ftplugin then
  return
end
vim.b.did_ftplugin = true

vim.bo.commentstring = '# %s'
vim.b.undo_ftplugin = 'setlocal commentstring<'

-- A composer attaches by itself, and a picker's preview is not worth a connection.
if vim.bo.buftype == '' and vim.api.nvim_buf_get_name(0) ~= '' then
  require('kanna.listeners')
  require('kanna.documents').attach(vim.api.nvim_get_current_buf())
end
