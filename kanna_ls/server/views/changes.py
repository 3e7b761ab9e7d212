"""A change on the wire, and as a page and code actions for a plain LSP editor."""

from collections.abc import Iterator

from attrs import evolve

from kanna_ls.changes import diffs, wording
from kanna_ls.model.change import Change, ChangedFile
from kanna_ls.model.chat import Action
from kanna_ls.model.limits import one_line
from kanna_ls.server.views.common import actions
from kanna_ls.server.wire import changes as wire
from kanna_ls.store.changes import ChangeFilter
from kanna_ls.store.store import Store

MOST_IN_MENU = 5


def change(it: Change) -> wire.Change:
    return wire.Change(
        id=it.id,
        project=it.project,
        root=it.root,
        chat_id=it.author.chat_id,
        job_id=it.author.job_id,
        run_id=it.author.run_id,
        state=it.state,
        title=wording.title(it),
        text=wording.text(it),
        actions=actions(wording.actions(it)),
        created_at=it.created_at.isoformat(),
        files=[_file(each) for each in it.contents.files],
        file_count=it.contents.count,
        added=it.contents.added,
        removed=it.contents.removed,
        verified=it.verdict.verified,
        verify_output=it.verdict.output,
        failed=it.verdict.failed,
        isolated=it.isolation is not None,
        warnings=wording.warnings(it),
        branch=it.branch,
        superseded_by=it.superseded_by,
    )


def _file(it: ChangedFile) -> wire.ChangedFile:
    return wire.ChangedFile(
        it.path, it.status, it.added, it.removed, it.old_path, it.binary, it.caution
    )


def page(it: Change, diff: str) -> str:
    """All that is not the diff is a comment, so that no part of it can pass for an edit."""
    offered = ", ".join(each.title for each in wording.actions(it) if each.command != wording.SHOW)
    parts = [
        wording.title(it),
        wording.text(it, diffs.LISTED_FILES),
        it.verdict.output and f"The end of verify's output:\n{it.verdict.output.rstrip()}",
        offered and f"The code actions of a .kanna file in this project offer: {offered}.",
    ]
    lines = "\n\n".join(filter(None, parts)).splitlines()
    return "".join(f"# {line}".rstrip() + "\n" for line in lines) + f"\n{diff}"


def menu(store: Store, project: str, chat_id: str | None, message: str | None) -> Iterator[Action]:
    """For the open changes, and the last one that was applied or undone here.

    An editor has no box to type in, so `message`, the one at the cursor, is what Ask sends.
    """
    table = store.changes
    shown = table.open(project)[-MOST_IN_MENU:]
    shown += table.page(ChangeFilter(chat_id=chat_id), None, 1)[0] if chat_id else []
    shown += table.last_moved(project)
    for it in {each.id: each for each in shown}.values():
        about = f"{one_line(wording.title(it), 40)} ({wording.size(it)})"
        for action in wording.actions(it):
            argument = action.argument
            if action.command == wording.ASK and message:
                argument = {**argument, "text": message}
            yield evolve(action, title=f"{action.title} — {about}", argument=argument)
