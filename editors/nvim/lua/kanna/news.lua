--- The host's pop-ups. A notification has no buttons, so `:Kanna news` offers them afterwards.
local actions = require('kanna.actions')
local events = require('kanna.events')
local ui = require('kanna.ui')

local M = {}

local KEPT = 30
local LEVELS = { vim.log.levels.ERROR, vim.log.levels.WARN, vim.log.levels.INFO }

---@type { at: string, popup: kanna.Popup }[]
local recent = {}

---@param popup kanna.Popup
local function follow(popup)
  if #(popup.actions or {}) > 0 then
    ui.menu(popup.message, actions.menu(popup.actions))
  elseif popup.chatId then
    events.emit('show_chat', popup.chatId)
  else
    ui.notify(popup.message)
  end
end

function M.pick()
  if #recent == 0 then
    return ui.notify('No news')
  end
  ui.menu(
    'News',
    vim.tbl_map(function(item)
      return ui.item(item.at .. '  ' .. ui.one_line(item.popup.message, 200), follow, item.popup)
    end, recent)
  )
end

events.on('popup', function(popup)
  table.insert(recent, 1, { at = os.date('%H:%M'), popup = popup })
  recent[KEPT + 1] = nil
  -- More than one line would stop the user's typing with a hit-enter prompt.
  local hint = ' (:Kanna news)'
  local room = math.max(vim.v.echospace - #'kanna: ' - #hint, 20)
  ui.notify(ui.one_line(popup.message, room) .. hint, LEVELS[popup.type])
end)

return M
