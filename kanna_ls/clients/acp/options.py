"""A chat's provider, model, effort and permissions, as ACP's options."""

import logging
from collections.abc import Iterable

from acp import schema

from kanna_ls.clients.client import Json
from kanna_ls.clients.connection import LazyConnection
from kanna_ls.clients.output import Failure
from kanna_ls.server.wire.chats import Chat
from kanna_ls.server.wire.projects import Model, Models, Providers

log = logging.getLogger(__name__)

Option = schema.SessionConfigOptionSelect
# The host's word for it is the empty text, which editors take for no choice at all.
_DEFAULT = "default"
# ACP leaves the categories that start with an underscore to the agent.
_CATEGORIES = {
    "provider": "_provider",
    "permissions": "mode",
    "model": "model",
    "effort": "thought_level",
}


def chosen_settings(chat: Chat) -> tuple[str | None, ...]:
    return tuple(getattr(chat, name) for name in _CATEGORIES)


def as_update(name: str, value: object) -> Json:
    """The fields for `kanna/chat/update`."""
    if name not in _CATEGORIES:
        raise Failure(f"The options are {', '.join(_CATEGORIES)}.", "invalid")
    return {name: "" if value == _DEFAULT and name in ("model", "effort") else value}


class Options:
    def __init__(self, host: LazyConnection) -> None:
        self._host = host
        # By provider. Listing them may start its agent.
        self._models: dict[str, list[Model]] = {}

    async def of(self, chat: Chat) -> tuple[list[Option], schema.SessionModeState]:
        """A chat's options, and its permissions also as modes, for editors that know no options."""
        known = await self._host.request("kanna/provider/list", Providers, project=chat.project)
        levels = [_value(each.id, each.id.title(), each.description) for each in known.permissions]
        providers = [_value(each.name, each.name, each.missing) for each in known.providers]
        models = [_value(each.id, each.name) for each in await self._models_of(chat)]
        default = _value(_DEFAULT, "Default")
        options = [
            _select("permissions", chat.permissions, levels),
            _select("provider", chat.provider, providers),
            _select("model", chat.model or _DEFAULT, [default, *models]),
        ]
        for provider in known.providers:
            if provider.name == chat.provider and provider.efforts:
                efforts = [_value(each, each.title()) for each in provider.efforts]
                options.append(_select("effort", chat.effort or _DEFAULT, [default, *efforts]))
        modes = [
            schema.SessionMode(id=it.value, name=it.name, description=it.description)
            for it in levels
        ]
        return options, schema.SessionModeState(
            current_mode_id=chat.permissions, available_modes=modes
        )

    async def _models_of(self, chat: Chat) -> list[Model]:
        if chat.provider not in self._models:
            try:
                listed = await self._host.request(
                    "kanna/provider/models", Models, provider=chat.provider, project=chat.project
                )
            except Failure as failure:
                # The chat must still open, so that another provider can be chosen.
                log.warning("Cannot list the models of %s: %s", chat.provider, failure)
                return []
            self._models[chat.provider] = listed.models
        return self._models[chat.provider]


def _value(value: str, name: str, about: str | None = None) -> schema.SessionConfigSelectOption:
    return schema.SessionConfigSelectOption(value=value, name=name, description=about)


def _select(name: str, current: str, values: Iterable[schema.SessionConfigSelectOption]) -> Option:
    offered = {each.value: each for each in values}
    offered.setdefault(current, _value(current, current))
    title, category, options = name.title(), _CATEGORIES[name], list(offered.values())
    return Option(id=name, name=title, category=category, current_value=current, options=options)
