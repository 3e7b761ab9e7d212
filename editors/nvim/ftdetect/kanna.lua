vim.filetype.add({ extension = { kanna = 'kanna' } })
