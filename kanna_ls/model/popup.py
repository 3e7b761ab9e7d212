"""News that should interrupt the user."""

from collections.abc import Collection
from pathlib import PurePath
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

    def text_in(self, folders: Collection[str]) -> str:
        """Return the text for a reader with these folders open. It names any other project."""
        if not self.project or [*folders] == [self.project]:
            return self.text
        return f"{PurePath(self.project).name}: {self.text}"
