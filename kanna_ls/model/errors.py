"""The errors that are meant for people."""

from typing import Literal

Reason = Literal[
    "invalid",
    "notFound",
    "ambiguous",
    "busy",
    "denied",
    "tooLarge",
    "unavailable",
    "storage",
    "conflict",
]

OWN_FAULT = "kanna-ls hit a fault of its own. `kanna-ls doctor` says where its log is."


class UserError(Exception):
    """An operation that cannot be done. The message names the cause and the way out."""

    def __init__(
        self, reason: Reason, message: str, *, field: str | None = None, fix: str | None = None
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.field = field
        self.fix = fix


StorageKind = Literal["locked", "full", "damaged", "unwritable"]

_STORAGE_CAUSES = {
    "locked": "another program had locked the database",
    "full": "the disk was full",
    "damaged": "the database was damaged",
    "unwritable": "the database could not be written",
}


class StorageError(UserError):
    """The database cannot be used, through no fault of the statement."""

    def __init__(self, kind: StorageKind, message: str) -> None:
        super().__init__("storage", message)
        self.kind = kind
        self.cause = _STORAGE_CAUSES[kind]
