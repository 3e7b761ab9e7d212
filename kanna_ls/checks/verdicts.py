"""The verdict that follows from what a check has found, and its reasons in words."""

from collections.abc import Mapping, Sequence
from enum import Enum

from kanna_ls.changes.git import shown
from kanna_ls.changes.messages import some_paths
from kanna_ls.model.check import Verdict


class Doubt(Enum):
    """Why a check that passes may prove nothing. Each but `UNWATCHED` is filled in with paths."""

    OWN_JUDGES = "It passes only with its own version of {}, and fails with the base's."
    EDITED_JUDGES = "It ran in your checkout, where these were edited: {}."
    UNWATCHED = "It ran in your checkout, and nobody can tell whether tests were edited: {}."
    SUPPRESSING = "It failed before, and the change adds suppressions to {}."
    NEW_DEPENDENCIES = (
        "It alters the dependencies in {}, and no setup= installs them, so the check used what the"
        " run had installed."
    )
    NOT_INSTALLED = (
        "It ran with your checkout's dependencies, but your checkout has another {}. A setup= would"
        " install the right ones."
    )
    REWRITTEN = "The check itself altered {}."


def of_passed(doubts: Mapping[Doubt, Sequence[str]]) -> tuple[Verdict, tuple[str, ...]]:
    reasons = tuple(it.value.format(_named(doubts[it])) for it in Doubt if doubts.get(it))
    return Verdict.UNPROVEN if reasons else Verdict.VERIFIED, reasons


def left_out(paths: Sequence[str]) -> str:
    named = _named(paths)
    return f"These are in no change, so the check ran without them or as they were before: {named}."


def _named(paths: Sequence[str]) -> str:
    return some_paths(sorted(map(shown, {*paths})), 10)
