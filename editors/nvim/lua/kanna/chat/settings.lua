--- Chooses the agent of the chat on screen and what it may do, and trust in its project.
local chats = require('kanna.chat')
local ui = require('kanna.ui')
local wire = require('kanna.wire')

local M = {}

--- Each calls `offer` with pairs of a value and a few words about it.
---@type table<string, fun(session: kanna.Session, offer: fun(choices: [string, string][]))>
local choices_of = {}

local function with_providers(session, done)
  wire.list_providers({ project = session.project }, done)
end

function choices_of.provider(session, offer)
  with_providers(session, function(listed)
    offer(vim.tbl_map(function(provider)
      return { provider.name, provider.missing or 'ready' }
    end, listed.providers))
  end)
end

function choices_of.permissions(session, offer)
  with_providers(session, function(listed)
    offer(vim.tbl_map(function(level)
      return { level.id, level.description }
    end, listed.permissions))
  end)
end

function choices_of.model(session, offer)
  with_providers(session, function(listed)
    local provider = session.chat and session.chat.provider or listed.default
    wire.list_models({ provider = provider, project = session.project }, function(result)
      local models = vim.tbl_map(function(model)
        return { model.id, model.name }
      end, result.models)
      offer(vim.list_extend({ { '', "The provider's default" } }, models))
    end)
  end)
end

function choices_of.effort(session, offer)
  with_providers(session, function(listed)
    local name = session.chat and session.chat.provider or listed.default
    local choices = { { '', "The model's default" } }
    for _, provider in ipairs(listed.providers) do
      for _, effort in ipairs(provider.name == name and provider.efforts or {}) do
        table.insert(choices, { effort, '' })
      end
    end
    offer(choices)
  end)
end

---@param field 'provider'|'model'|'effort'|'permissions'
---@param prompt string
---@return fun(value?: string)
local function chooser(field, prompt)
  return function(value)
    local session = chats.session()
    local function set(chosen)
      session:update({ [field] = chosen })
    end
    if value then
      return set(value)
    end
    choices_of[field](session, function(choices)
      local current = session.chat and (session.chat[field] or '')
      ui.menu(
        prompt,
        vim.tbl_map(function(choice)
          local between = choice[1] ~= '' and choice[2] ~= '' and ': ' or ''
          local mark = choice[1] == current and ' (current)' or ''
          return ui.item(choice[1] .. between .. choice[2] .. mark, set, choice[1])
        end, choices)
      )
    end)
  end
end

M.provider = chooser('provider', 'Provider')
M.model = chooser('model', 'Model')
M.effort = chooser('effort', 'Effort')
M.permissions = chooser('permissions', 'Permissions')

function M.grants()
  local chat, menu = chats.session().chat, {}
  for _, grant in ipairs(chat and chat.grants or {}) do
    for _, action in ipairs(grant.actions) do
      table.insert(menu, ui.item(('%s: %s'):format(action.title, grant.text), wire.execute, action))
    end
  end
  if #menu == 0 then
    return ui.notify('Nothing is allowed for this chat beyond its permissions')
  end
  ui.menu('Allowed for this chat', menu)
end

function M.trust()
  wire.get_project({ project = chats.session().project }, function(project)
    if #project.ownSettings == 0 then
      return ui.notify('This project has no agent settings of its own, so it needs no trust')
    end
    local verb = project.trusted and 'Stop trusting' or 'Trust'
    local settings = table.concat(project.ownSettings, ', ')
    ui.confirm(('%s %s, with its %s?'):format(verb, project.project, settings), verb, function()
      wire.trust_project({ project = project.project, trusted = not project.trusted })
    end)
  end)
end

return M
