"""The inbox."""

from attrs import frozen

from kanna_ls.server.wire.common import Action


@frozen
class InboxItem:
    id: str
    kind: str
    project: str
    job_id: str | None
    run_id: str | None
    chat_id: str | None
    change_id: str | None
    entry_id: str | None
    count: int
    at: str
    level: str
    title: str
    detail: str
    verdict: str | None
    text: str
    actions: list[Action]


@frozen
class InboxDismiss:
    item_id: str | None = None
    project: str | None = None


@frozen
class InboxItems:
    items: list[InboxItem]
    summary: str


@frozen
class Dismissed:
    dismissed: int


@frozen
class InboxChanged:
    pass


@frozen
class InboxShow:
    project: str | None
