--- The column of windows: the transcript, the chat's jobs if it has any, and the composer.
--- They open and close as one.
local config = require('kanna.config')
local ui = require('kanna.ui')

local NARROWEST, MOST_JOB_ROWS = 50, 4

---@class kanna.Sidebar
---@field transcript integer
---@field composer integer
---@field jobs? integer
---@field private job_rows? integer
---@field private group integer
local Sidebar = {}
Sidebar.__index = Sidebar

local LOOKS = {
  transcript = {
    wrap = true,
    breakindent = true,
    breakindentopt = 'list:-1',
    smoothscroll = true,
    conceallevel = 0,
    foldmethod = 'manual',
    foldenable = true,
    foldlevel = 0,
    foldtext = "v:lua.require'kanna.chat.transcript'.fold_text()",
    winhighlight = 'Folded:KannaText',
  },
  jobs = { winfixheight = true, winbar = '' },
  composer = { wrap = true, winfixheight = true, foldenable = false },
}

local function width()
  local wanted = config.get().width
  if wanted >= 1 then
    return math.floor(wanted)
  end
  return math.max(math.floor(vim.o.columns * wanted), NARROWEST)
end

---@param transcript_buf integer
---@param composer_buf integer
---@param on_closed fun() Called when the user closes one of the windows.
function Sidebar.open(transcript_buf, composer_buf, on_closed)
  local self = setmetatable({ group = vim.api.nvim_create_augroup('kanna.sidebar', {}) }, Sidebar)
  local options = config.get()
  self:split('transcript', transcript_buf, { win = -1, split = options.position, width = width() })
  local height = math.floor(options.composer_height) + 1
  self:split('composer', composer_buf, { win = self.transcript, split = 'below', height = height })
  vim.api.nvim_create_autocmd('WinClosed', {
    group = self.group,
    callback = function(event)
      if self:owns(tonumber(event.match)) then
        vim.schedule(on_closed)
      end
    end,
  })
  -- With the others gone, `:quit` leaves Neovim when the sidebar is all there is.
  vim.api.nvim_create_autocmd('QuitPre', {
    group = self.group,
    callback = function()
      local current = vim.api.nvim_get_current_win()
      for _, win in ipairs(self:owns(current) and self:windows() or {}) do
        if win ~= current then
          vim.api.nvim_win_close(win, true)
        end
      end
    end,
  })
  return self
end

---@private
function Sidebar:split(part, buf, place)
  self[part] = vim.api.nvim_open_win(buf, false, place)
  self:put(part, buf)
end

---@param part 'transcript'|'jobs'|'composer'
---@param buf integer
function Sidebar:put(part, buf)
  local win = self[part]
  ui.set_options(win, { winfixbuf = false })
  vim.api.nvim_win_set_buf(win, buf)
  ui.dress(win, vim.tbl_extend('error', LOOKS[part], { winfixbuf = true, winfixwidth = true }))
end

---@private
---@return integer[]
function Sidebar:windows()
  return vim.tbl_filter(vim.api.nvim_win_is_valid, { self.transcript, self.composer, self.jobs })
end

---@param win? integer
---@return boolean
function Sidebar:owns(win)
  return win ~= nil and (win == self.transcript or win == self.composer or win == self.jobs)
end

---@return boolean
function Sidebar:is_whole()
  return #self:windows() == (self.jobs and 3 or 2)
end

---@return boolean
function Sidebar:is_in_sight()
  return self:is_whole()
    and vim.api.nvim_win_get_tabpage(self.composer) == vim.api.nvim_get_current_tabpage()
end

--- Make room for this many jobs.
---@param count integer
---@param new_buffer fun(): integer
function Sidebar:fit_jobs(count, new_buffer)
  local height = math.min(count, MOST_JOB_ROWS)
  if height == (self.job_rows or 0) then
    return
  end
  self.job_rows = height
  local composer_height = vim.api.nvim_win_get_height(self.composer)
  if height == 0 then
    local win = self.jobs
    self.jobs = nil
    vim.api.nvim_win_close(win, true)
  elseif not self.jobs then
    self:split('jobs', new_buffer(), { win = self.transcript, split = 'below', height = height })
  end
  if self.jobs then
    local extra = vim.api.nvim_win_get_height(self.jobs) - height
    vim.fn.win_move_statusline(self.transcript, extra)
  end
  local spare = vim.api.nvim_win_get_height(self.composer) - composer_height
  vim.fn.win_move_statusline(self.jobs or self.transcript, spare)
end

function Sidebar:close()
  vim.api.nvim_clear_autocmds({ group = self.group })
  if self:owns(vim.api.nvim_get_current_win()) then
    vim.cmd.stopinsert()
  end
  for _, win in ipairs(self:windows()) do
    ui.close(win)
  end
end

return Sidebar
