"""The arguments of code actions that stand in for a menu."""

from attrs import frozen

from kanna_ls.model.turn import Permissions


@frozen
class FileConfigure:
    uri: str
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    permissions: Permissions | None = None
