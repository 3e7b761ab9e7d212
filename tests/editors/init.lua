-- The configuration of the Neovim under test: the plugin, and the hooks that a picker plugin or a
-- notification plugin would use.
vim.opt.runtimepath:append(vim.env.PLUGIN)
vim.o.columns, vim.o.lines = 160, 50

Seen = { notices = {} }

function vim.notify(text)
  table.insert(Seen.notices, text)
end

function vim.ui.select(items, options, on_choice)
  Seen.menu = { options.prompt, unpack(vim.tbl_map(options.format_item or tostring, items)) }
  function Seen.choose(index)
    Seen.menu = nil
    on_choice(items[index], index)
  end
end

--- Without the command line, where a test would only see what it has typed.
function Seen.screen()
  vim.cmd.redraw()
  local rows = {}
  for row = 1, vim.o.lines - 1 do
    local cells = {}
    for column = 1, vim.o.columns do
      cells[column] = vim.fn.screenstring(row, column)
    end
    rows[row] = table.concat(cells)
  end
  return table.concat(rows, '\n')
end

function Seen.window(filetype)
  return vim.iter(vim.api.nvim_list_wins()):find(function(win)
    return vim.bo[vim.api.nvim_win_get_buf(win)].filetype == filetype
  end)
end

function Seen.text(filetype)
  local win = Seen.window(filetype)
  return win and table.concat(vim.fn.getbufline(vim.api.nvim_win_get_buf(win), 1, '$'), '\n')
end
