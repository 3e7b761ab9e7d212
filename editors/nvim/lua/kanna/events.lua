--- How news travels from the connection up to the views.
local M = {}

---@alias kanna.Event
---| 'connection' # its status changed
---| 'connected' # list and open again
---| 'attached' # buffer, client
---| 'diagnostics' # params, context
---| 'stale_lenses'
---| 'popup' # kanna.Popup
---| 'entry' # chat id, kanna.Entry
---| 'delta' # chat id, entry id, text
---| 'chat' # kanna.Chat
---| 'chat_removed' # chat id
---| 'show_chat' # chat id, and perhaps the { entryId, seq } to go to
---| 'created' # the kanna.Session whose chat now exists
---| 'compose' # chat id, text to edit in its composer
---| 'job' # kanna.Job
---| 'job_removed' # job id
---| 'run' # kanna.Run
---| 'run_removed' # run id, job id
---| 'show_runs' # job id
---| 'change' # kanna.Change
---| 'asked_for_changes'
---| 'show_change' # change id
---| 'next_review'
---| 'stale_tasks'
---| 'stale_inbox'
---| 'show_inbox'
---| 'answer' # the id of a chat whose question the user wants to answer
---| 'state' # something in `kanna.state` changed, or a second has passed

---@type table<kanna.Event, function[]>
local listeners = vim.defaulttable()

---@param event kanna.Event
---@param listener function
function M.on(event, listener)
  table.insert(listeners[event], listener)
end

---@param event kanna.Event
function M.emit(event, ...)
  for _, listener in ipairs(listeners[event]) do
    listener(...)
  end
end

return M
