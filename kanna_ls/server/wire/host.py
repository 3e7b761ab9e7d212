"""The host, and its pop-ups."""

from attrs import frozen

from kanna_ls.server.wire.common import Action


@frozen
class HostStatus:
    version: str
    pid: int
    started_at: str
    clients: int
    turns: int
    jobs: int
    timezone: str
    database: str
    problems: list[str]
    supervised: bool = False


@frozen
class ClientUpdate:
    timezone: str


@frozen
class Stopping:
    reason: str


@frozen
class Popup:
    """LSP's `ShowMessageParams`, and what our clients can add to the message."""

    type: int
    message: str
    chat_id: str | None
    actions: list[Action]
