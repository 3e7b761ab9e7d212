"""Makes opaque, random ids, and finds a thing by the start of its id."""

import random
import time
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import one_line

# No 0, 1, i, l or o: people retype job ids.
_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"

JOB_PREFIX = "cron-"


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


Found = TypeVar("Found", bound=_HasId)


def new_id(kind: str) -> str:
    # Rising ids land on the last page of an index, which keeps a commit small.
    return f"{kind}-{time.time_ns() // 1000:x}{random.getrandbits(32):08x}"


def new_job_id() -> str:
    return JOB_PREFIX + "".join(random.choices(_ALPHABET, k=8))


def id_start(typed: str, prefix: str) -> str:
    """Normalise the start of an id, typed with or without its prefix. Empty if all would match."""
    rest = typed.strip().lower().removeprefix(prefix)
    return rest and prefix + rest


def find_by_id(
    typed: str, prefix: str, noun: str, starting_with: Callable[[str], Sequence[Found]]
) -> Found:
    """Return the thing with this id, or the only one whose id starts so. Raises `UserError`."""
    found = starting_with(start) if (start := id_start(typed, prefix)) else []
    return only_match([each for each in found if each.id == start] or found, typed, noun)


def only_match(found: Sequence[Found], typed: str, noun: str, advice: str = "") -> Found:
    """Return the one thing that `typed` names. The error's field is `noun` with `Id`."""
    if not found:
        message = f"There is no {noun} “{one_line(typed)}”. {advice}".rstrip()
        raise UserError("notFound", message, field=f"{noun}Id")
    if len(found) > 1:
        ids = " or ".join(each.id for each in found[:5])
        message = f"“{one_line(typed)}” could be {ids}. Give more of the id."
        raise UserError("ambiguous", message, field=f"{noun}Id")
    return found[0]
