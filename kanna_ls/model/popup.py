"""News that should interrupt the user."""

from typing import Literal

from attrs import frozen

from kanna_ls.model.chat import Action


@frozen
class Popup:
    level: Literal["info", "warning", "error"]
    text: str
    project: str | None = None
    chat_id: str | None = None
    actions: tuple[Action, ...] = ()
