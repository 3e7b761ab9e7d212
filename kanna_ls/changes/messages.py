"""All that is said of a change, to the user and to the model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from kanna_ls.changes import rules
from kanna_ls.changes.git import shown
from kanna_ls.changes.repository import Head
from kanna_ls.changes.sensitive_files import CI_FILE
from kanna_ls.changes.snapshot import Snapshot
from kanna_ls.model.change import Change, ChangedFile, ChangeState
from kanna_ls.model.chat import Action
from kanna_ls.syntax.messages import plural

SHOW = "kanna.change.show"
APPLY = "kanna.change.apply"
REVERT = "kanna.change.revert"
DISCARD = "kanna.change.discard"
BRANCH = "kanna.change.branch"
ASK = "kanna.change.ask"
UPDATE = "kanna.change.update"
PUBLISH = "kanna.change.publish"

CARD_FILES = 12

UNFINISHED = "It comes from work that failed or was stopped, and may be unfinished."
SUBMODULES = "Submodules are not covered: what happens in them is part of no change."
UNSURE = "Another chat was running a command as these files changed, so some may be its work."
CUT_OFF = (
    "The turn was cut off when the host stopped, so this also holds whatever else changed here"
    " until the host started again."
)
NOT_AS_VERIFIED = (
    "A change that you rejected was taken out of it afterwards, so it is not verified."
)


def printable(path: str) -> str:
    """Escape a path, so that it can neither start a line of its own nor steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in path)


def some_paths(paths: Sequence[str], most: int = 5) -> str:
    named = ", ".join(map(printable, paths[:most]))
    return f"{named} and {len(paths) - most:,} more" if len(paths) > most else named


def raw_paths(paths: Iterable[str]) -> str:
    """As `some_paths`, for names that come straight from the disk and may be any bytes."""
    return some_paths([shown(path) for path in paths])


def size(change: Change) -> str:
    diff_stat = change.diff_stat
    return f"{plural(diff_stat.count, 'file')}, +{diff_stat.added:,} −{diff_stat.removed:,}"


def title(change: Change) -> str:
    if change.isolation:
        return printable(change.run_result.title or "") or change.isolation.title
    first = printable(change.diff_stat.files[0].path)
    others = change.diff_stat.count - 1
    return f"Changed {first} and {others:,} more" if others else f"Changed {first}"


def base_name(change: Change) -> str | None:
    """Return the branch or tag that it was made on, or HEAD where only the commit is known."""
    name = change.base_name or (change.isolation.base if change.isolation else None)
    return change.base and (name if name and name != change.base else "HEAD")


def _state(change: Change) -> str:
    if change.state is ChangeState.OPEN:
        return "Change to review"
    if change.state is ChangeState.SUPERSEDED and change.superseded_by:
        return f"Superseded by {change.superseded_by}"
    if change.isolation is None and change.state is not ChangeState.DISCARDED:
        return "Changed" if change.state is ChangeState.APPLIED else "Undone"
    return change.state.capitalize()


def status_text(change: Change) -> str | None:
    """Say how far it can be relied on, in a word or two."""
    check = change.run_result.check
    if change.run_result.failed and (check is None or check.passed):
        return "may be unfinished"
    return check.label if check else None


def publication(change: Change) -> str | None:
    """Say where it is published, with the link and how its CI does."""
    if not (it := change.pull_request):
        return None
    what = f"pull request #{it.number}" if it.number else f"pushed to {it.push_remote}/{it.branch}"
    marks = [
        what,
        "" if it.state == "open" else it.state,
        "" if it.ci == "none" else f"CI {it.ci}",
        "someone else has pushed to it" * it.is_taken_over,
    ]
    where = ", ".join(filter(None, marks)) + (f": {it.url}" if it.url else "")
    return printable(f"{where} · {it.note}" if it.note else where)


def not_published(change: Change) -> str | None:
    if not (it := change.not_published):
        return None
    again = it.is_retried and change.isolation and change.isolation.pr and not change.pull_request
    return f"Not published: {it.reason}" + (" It is tried again every hour." if again else "")


def _publish_title(change: Change) -> str:
    """A push starts CI, with the repository's secrets, so the button names an edited CI file."""
    has_ci = any(file.caution == CI_FILE for file in change.diff_stat.files)
    return "Publish, with its CI files" if has_ci else "Publish"


def headline(change: Change) -> str:
    check = change.run_result.check
    branch = change.branch and f"on the branch {change.branch}"
    parts = [check.label if check else None, size(change), branch, publication(change)]
    return f"{_state(change)}: {' · '.join(filter(None, parts))}"


def files_in_order(change: Change) -> list[tuple[ChangedFile, bool]]:
    """Return each file, and whether it is a judge of the check. The judges come last."""
    judges = {*change.run_result.check.judges} if change.run_result.check else set()
    marked = [(it, it.path in judges or it.old_path in judges) for it in change.diff_stat.files]
    return sorted(marked, key=lambda pair: pair[1])


def apply_warning(change: Change) -> str | None:
    """Say why a person should be asked before it is applied. None if there is no reason."""
    if change.isolation is None or change.state is not ChangeState.OPEN:
        return None
    return _doubts(change)


def publish_warning(change: Change) -> str | None:
    """Say why a person should be asked before it is pushed, even if it is in their files."""
    doubts = _doubts(change) if rules.is_current(change) else None
    return doubts and f"{doubts} A push starts CI at once."


def _doubts(change: Change) -> str | None:
    check = change.run_result.check
    doubts = [check.text, *check.reasons] if check and not check.is_verified else []
    unfinished = [UNFINISHED] if change.run_result.failed and not doubts else []
    return " ".join([*doubts, *unfinished, *cautions(change)]) or None


def file_line(file: ChangedFile) -> str:
    name = printable(file.path)
    if file.old_path:
        name = f"{printable(file.old_path)} → {name}"
    counts = "binary" if file.binary else f"+{file.added:,} −{file.removed:,}"
    return f"{file.status[0].upper()} {name} ({counts})"


def warnings(change: Change) -> list[str]:
    said = [UNFINISHED] if change.run_result.failed else []
    if change.conflicts:
        said.append(no_longer_merges(change))
    return [*said, *cautions(change), *change.notes, *filter(None, [not_published(change)])]


def cautions(change: Change) -> list[str]:
    careful = defaultdict(list)
    for file in change.diff_stat.files:
        if file.caution:
            careful[file.caution].append(file.path)
    return [f"Read with care ({kind}): {some_paths(paths)}." for kind, paths in careful.items()]


def no_longer_merges(change: Change) -> str:
    return (
        f"{change.id} no longer merges with the base: it conflicts in"
        f" {some_paths(change.conflicts)}. Update has the agent resolve that."
    )


def way_past_conflict(change: Change) -> str:
    """Say what to do about a change that Apply has refused."""
    if change.conflicts:
        return f"Update has the agent resolve that: `kanna-ls changes update {change.id}`."
    return (
        f"It merges with {base_name(change)}, but not with your files. Stash your edits, or commit"
        f" them to {base_name(change)} and update the change."
    )


def resolved(paths: Sequence[str]) -> str:
    return f"It had conflicts with the base in {some_paths(paths)}. Read how they were resolved."


def unresolved(paths: Sequence[str]) -> str:
    return f"It still has conflict markers in {some_paths(paths)}."


def unpushed(branch: str, count: int, *, is_carried: bool) -> str:
    commits = plural(count, "unpushed commit")
    if is_carried:
        return f"The branch {branch} also holds your {commits}, which the change builds on."
    return f"The branch {branch} leaves out your {commits}, on which the change was made."


def text(change: Change, most_files: int = CARD_FILES) -> str:
    lines = [f"{headline(change)} ({change.id})"]
    if change.isolation:
        lines.append(printable(f"Based on {base_name(change)} ({change.base!s:.7})"))
    if check := change.run_result.check:
        lines += [check.text, *check.reasons]
    listed = files_in_order(change)[:most_files]
    lines += [file_line(file) for file, is_judge in listed if not is_judge]
    if judges := [file_line(file) for file, is_judge in listed if is_judge]:
        lines += ["Tests and other judges of the check:", *judges]
    if (unlisted := change.diff_stat.count - len(listed)) > 0:
        lines.append(f"and {unlisted:,} more")
    return "\n".join([*lines, *warnings(change)])


def actions(change: Change) -> tuple[Action, ...]:
    is_isolated = change.isolation is not None
    is_unpublished = not change.pull_request or change.not_published is not None
    offers = [
        ("Review", SHOW, True),
        ("Update", UPDATE, bool(change.conflicts)),
        ("Apply", APPLY, rules.allows(change, "apply")),
        ("Revert" if is_isolated else "Undo", REVERT, rules.allows(change, "revert")),
        ("Discard", DISCARD, is_isolated and rules.allows(change, "discard")),
        (_publish_title(change), PUBLISH, rules.is_current(change) and is_unpublished),
        ("Make a branch", BRANCH, change.branch is None),
        ("Ask for changes", ASK, rules.is_current(change)),
    ]
    argument = {"changeId": change.id}
    return tuple(Action(name, command, argument) for name, command, offered in offers if offered)


def left_out(paths: Sequence[str]) -> str:
    return (
        "Left out, as too large, unreadable, encrypted, a repository or a name that git refuses:"
        f" {raw_paths(paths)}."
    )


def omissions(left: Snapshot) -> list[str]:
    """Say which edits in a worktree are in no change."""
    notes = [left_out(left.left_out)] if left.left_out else []
    if paths := left.submodules:
        notes.append(
            f"Edits in the submodule {raw_paths(paths)} can be in no change, and are lost."
        )
    return notes


def lost(paths: Sequence[str]) -> str:
    named = raw_paths(paths)
    return f"It removed or moved {named}, which Undo cannot bring back: there was too much to copy."


def moved_in(paths: Sequence[str]) -> str:
    return f"Undo leaves {raw_paths(paths)}, which came from elsewhere and may have no other copy."


def apart_from(earlier: Change) -> str:
    return (
        f"This run also made {earlier.id}, whose lines were edited in between. Undo that one"
        " afterwards."
    )


def not_restaged(cause: str) -> str:
    return f"The files are done, but the index is as it was. {cause}"


def edit_summary(change: Change | None, gone: Sequence[str]) -> str:
    """Say what a job has done to the checkout, and above all what it has removed."""
    said = []
    if change:
        deleted = [file.path for file in change.diff_stat.files if file.status == "deleted"]
        said.append(f"{size(change)}.")
        said += [f"It deleted {some_paths(deleted)}."] if deleted else []
        said += ["That includes uncommitted work."] if change.took_users_work and not gone else []
    return " ".join([*said, lost(gone)] if gone else said)


def still_holds(rejected: Change, paths: Sequence[str]) -> str:
    return (
        f"It still holds {rejected.id}, which you rejected meanwhile: the two cannot be told apart"
        f" in {some_paths(paths)}."
    )


def repeated(earlier: Change) -> str:
    fate = "you discarded" if earlier.state is ChangeState.DISCARDED else "awaits your review"
    return f"It made the same change as {earlier.id}, which {fate}, so there is no new one."


def head_moved(old: Head, new: Head) -> str:
    def place(head: Head) -> str:
        commit = head.commit[:7] if head.commit else "no commit"
        return f"{head.branch or 'a detached HEAD'} ({commit})"

    return f"HEAD moved from {place(old)} to {place(new)}. Undo restores files, and leaves HEAD."


def situation_for_model(change: Change) -> str:
    files = some_paths([file.path for file in change.diff_stat.files], 50)
    return (
        "You are in a private checkout, whose last commit holds a change that the user is"
        f" reviewing. It alters {files}. What you leave here, committed or not, is offered to them"
        " in its place."
    )


def conflicts_for_model(change: Change, paths: Sequence[str]) -> str:
    return (
        f"You are in a private checkout. Its last commit merges the change “{title(change)}”,"
        " which the user is reviewing, into a base that has moved on. They conflict in"
        f" {some_paths(paths, 50)}. Resolve every conflict, so that what the base did and what the"
        " change did both hold, and leave no conflict marker. Between markers the base comes first."
        " A file that is binary, or that one side deleted or moved, may have none."
        f" `git diff {change.before} {change.after}` shows the change as it was. What you leave"
        " here, committed or not, is offered in its place."
    )


def undo_notice_for_model(change: Change) -> str:
    files = some_paths([file.path for file in change.diff_stat.files], 50)
    if change.state is ChangeState.APPLIED:
        return f"The user has restored your edits to {files}, which they had undone."
    return f"The user undid your edits to {files}. Read these files again before you rely on them."
