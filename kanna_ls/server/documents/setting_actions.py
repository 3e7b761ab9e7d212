"""Code actions that change the provider, model, effort or permissions of a file's chat."""

from collections.abc import Iterator

from kanna_ls.agents.registry import Providers
from kanna_ls.model import actions
from kanna_ls.model.chat import Action, Chat
from kanna_ls.model.limits import one_line
from kanna_ls.model.turn import Permissions
from kanna_ls.server.documents.context import DocumentContext
from kanna_ls.server.documents.open_document import OpenDocument
from kanna_ls.syntax.message import slash_call

MOST_MODELS = 12
_SETTINGS = ("provider", "model", "effort", "permissions")


class SettingActions:
    def __init__(self, providers: Providers, context: DocumentContext) -> None:
        self._providers = providers
        self._context = context

    def on_message(self, opened: OpenDocument, chat: Chat | None, text: str) -> Iterator[Action]:
        """All of them once there is a chat. On a message such as `/model NAME`, that setting's."""
        name, typed = slash_call(text) or ("", "")
        asked = (name,) if name in _SETTINGS else _SETTINGS if chat else ()
        for setting in asked:
            current = getattr(chat, setting, None) or ""
            is_typed = name == setting and typed
            for value in [typed] if is_typed else self._values(opened, chat, setting):
                if value != current:
                    title = f"Set the chat's {setting} to {one_line(value, 60) or 'the default'}"
                    yield Action(title, actions.CONFIGURE, {"uri": opened.uri, setting: value})
        if {"model", "effort"} & {*asked} and not (chat and self._models(opened, chat)):
            yield Action(
                "List the chat's models and efforts", actions.CONFIGURE, {"uri": opened.uri}
            )

    def _values(self, opened: OpenDocument, chat: Chat | None, setting: str) -> list[str]:
        names = self._providers.names()
        if setting == "provider":
            return names
        if setting == "permissions":
            return [level.value for level in Permissions]
        if chat is None or chat.provider not in names:
            return []
        if setting == "effort":
            return ["", *self._providers.get(chat.provider).capabilities.efforts]
        return ["", *self._models(opened, chat)[:MOST_MODELS]]

    def _models(self, opened: OpenDocument, chat: Chat) -> list[str]:
        return list((self._context.surroundings(opened).models or {}).get(chat.provider, ()))
