"""Reading rows that may be damaged, where one of them must not hide the rest."""

import logging
from collections.abc import Iterable
from typing import TypeVar

from kanna_ls.store.database import load

log = logging.getLogger(__name__)

Stored = TypeVar("Stored")


def readable(body: str | bytes, kind: type[Stored]) -> Stored | None:
    try:
        return load(body, kind)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        log.error("A stored %s cannot be read: %s", kind.__name__, type(error).__name__)
        return None


def all_readable(rows: Iterable[tuple[str, ...]], kind: type[Stored]) -> list[Stored]:
    """Load the rows that can be read. The body is each row's last column."""
    return [found for *_, body in rows if (found := readable(body, kind)) is not None]
