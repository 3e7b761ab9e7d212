"""`.kanna` files."""

from attrs import frozen

from kanna_ls.model.turn import Permissions


@frozen
class FileChange:
    action: str
    line: str
    job_id: str | None
    warnings: list[str]
    note: str | None


@frozen
class FileApply:
    path: str
    text: str
    dry_run: bool = False
    project: str | None = None


@frozen
class FileSend:
    uri: str
    block: str


@frozen
class Applied:
    chat_id: str | None
    changes: list[FileChange]
    project: str


@frozen
class FileEdit:
    """An edit, whose `start` and `end` count code points in that version of the text."""

    uri: str
    version: int
    start: int
    end: int
    text: str


@frozen
class FileConfigure:
    uri: str
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    permissions: Permissions | None = None
