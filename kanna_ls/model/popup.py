"""News that should interrupt the user."""

from typing import Literal

from attrs import frozen

from kanna_ls.model.chat import Action

Level = Literal["info", "warning", "error"]


@frozen
class Popup:
    level: Level
    text: str
    project: str | None = None
    chat_id: str | None = None
    actions: tuple[Action, ...] = ()
    # The inbox item that it tells of. Once that has gone, it is no news.
    item_id: str | None = None
