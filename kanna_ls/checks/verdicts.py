"""The verdict that follows from what a check has found, and its reasons in words."""

from collections.abc import Sequence

from attrs import fields, frozen

from kanna_ls.changes.git import shown
from kanna_ls.changes.messages import some_paths
from kanna_ls.model.check import Verdict

_DOUBTS = {
    "own_judges": "It passes only with its own version of {}, and fails with the base's.",
    "edited_judges": "It ran in your checkout, where these were edited: {}.",
    "unwatched": "It ran in your checkout, and nobody can tell whether tests were edited: {}.",
    "suppressing": "It failed before, and the change adds suppressions to {}.",
    "new_dependencies": (
        "It alters the dependencies in {}, and no setup= installs them, so the check used what the"
        " run had installed."
    ),
    "not_installed": (
        "It ran with your checkout's dependencies, but your checkout has another {}. A setup= would"
        " install the right ones."
    ),
    "rewritten": "The check itself altered {}.",
}
_LEFT_OUT = "These are in no change, so the check ran without them or as they were before: {}."


@frozen(kw_only=True)
class Doubts:
    """Why a check that passes may prove nothing. Each field but `unwatched` holds paths."""

    own_judges: Sequence[str] = ()
    edited_judges: Sequence[str] = ()
    unwatched: Sequence[str] = ()
    suppressing: Sequence[str] = ()
    new_dependencies: Sequence[str] = ()
    not_installed: Sequence[str] = ()
    rewritten: Sequence[str] = ()


def of_passed(doubts: Doubts) -> tuple[Verdict, tuple[str, ...]]:
    found = ((it.name, getattr(doubts, it.name)) for it in fields(Doubts))
    reasons = tuple(_DOUBTS[name].format(_named(paths)) for name, paths in found if paths)
    return Verdict.UNPROVEN if reasons else Verdict.VERIFIED, reasons


def left_out(paths: Sequence[str]) -> str:
    return _LEFT_OUT.format(_named(paths))


def _named(paths: Sequence[str]) -> str:
    return some_paths(sorted(map(shown, {*paths})), 10)
