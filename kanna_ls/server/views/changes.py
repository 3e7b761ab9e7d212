"""A change on the wire, and as a page and code actions for a plain LSP editor."""

from collections.abc import Iterator

from attrs import evolve

from kanna_ls.changes import descriptions, diffs, messages
from kanna_ls.model.change import Change
from kanna_ls.model.chat import Action
from kanna_ls.model.limits import one_line
from kanna_ls.server.views.common import actions, mirror
from kanna_ls.server.wire import changes as wire
from kanna_ls.server.wire.common import Check
from kanna_ls.store.store import Store

MOST_IN_MENU = 5


def change(it: Change) -> wire.Change:
    check, pull = it.run_result.check, it.pull_request
    return mirror(
        wire.Change,
        it,
        chat_id=it.origin.chat_id,
        job_id=it.origin.job_id,
        run_id=it.origin.run_id,
        title=messages.title(it),
        description=descriptions.description(it),
        text=messages.text(it),
        actions=actions(messages.actions(it)),
        files=[
            mirror(wire.ChangedFile, file, judge=is_judge)
            for file, is_judge in messages.files_in_order(it)
        ],
        file_count=it.diff_stat.count,
        added=it.diff_stat.added,
        removed=it.diff_stat.removed,
        verified=check.is_verified if check else None,
        verify_output=check.output if check else None,
        check=mirror(Check, check) if check else None,
        apply_warning=messages.apply_warning(it),
        publish_warning=messages.publish_warning(it),
        failed=it.run_result.failed,
        isolated=it.isolation is not None,
        warnings=messages.warnings(it),
        base=messages.base_name(it),
        base_commit=it.base,
        pull_request=mirror(wire.PullRequest, pull, text=messages.publication(it))
        if pull
        else None,
        not_published=it.not_published.reason if it.not_published else None,
    )


def page(it: Change, diff: str) -> str:
    """Make a change's page. All but the diff is a comment, so none of it passes for an edit."""
    offered = ", ".join(
        each.title for each in messages.actions(it) if each.command != messages.SHOW
    )
    output = it.run_result.check.output if it.run_result.check else None
    parts = [
        descriptions.commit_message(it),
        messages.printable(f"In {it.project}"),
        messages.text(it, diffs.LISTED_FILES),
        output and f"The end of verify's output:\n{output.rstrip()}",
        offered and f"The code actions of a .kanna file in this project offer: {offered}.",
    ]
    lines = "\n\n".join(filter(None, parts)).splitlines()
    return "".join(f"# {line}".rstrip() + "\n" for line in lines) + f"\n{diff}"


def menu(store: Store, project: str, chat_id: str | None, message: str | None) -> Iterator[Action]:
    """Yield the actions of the open changes, and of the last that was applied or undone here.

    An editor has no box to type in, so `message`, the one at the cursor, is what Ask sends.
    """
    table = store.changes
    shown = table.open(project)[-MOST_IN_MENU:]
    shown += table.page(None, 1, chat_id=chat_id)[0] if chat_id else []
    shown += table.last_applied_or_reverted(project)
    for it in {each.id: each for each in shown}.values():
        about = f"{one_line(messages.title(it), 40)} ({messages.size(it)})"
        about = ": ".join(filter(None, [messages.status_text(it), about]))
        for action in messages.actions(it):
            argument = action.argument
            if action.command == messages.ASK and message:
                argument = {**argument, "text": message}
            if action.command == messages.APPLY and messages.apply_warning(it):
                action = evolve(action, title="Apply anyway")
            yield evolve(action, title=f"{action.title} — {about}", argument=argument)
