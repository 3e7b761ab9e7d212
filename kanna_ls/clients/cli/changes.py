"""`changes` and its subcommands."""

from functools import partial
from typing import Any

import click

from kanna_ls.clients import options
from kanna_ls.clients.cli.confirmation import ask_first
from kanna_ls.clients.cli.jobs import say_started
from kanna_ls.clients.cli.send import send
from kanna_ls.clients.client import connect, request
from kanna_ls.clients.conversion import to_json
from kanna_ls.clients.display import description, say_diff
from kanna_ls.clients.output import command, remark, say, short_path, when
from kanna_ls.clients.tables import table
from kanna_ls.model.change import ChangeState
from kanna_ls.model.limits import PAGE_ITEMS
from kanna_ls.server.wire.changes import Change, ChangeBranched, ChangeDiff, ChangePage, OneChange
from kanna_ls.server.wire.chats import ChatId
from kanna_ls.server.wire.jobs import OneRun
from kanna_ls.syntax.messages import plural

change_argument = click.argument("change_id", metavar="ID")


@options.listing
@options.project_filter
@click.option("--job", "job_id", metavar="ID", help="Only those of this job.")
@click.option("--state", type=click.Choice(ChangeState, case_sensitive=False))
@options.limit(20)
@options.as_json
def changes(
    project: str | None, job_id: str | None, state: str | None, limit: int, as_json: bool
) -> None:
    """List what agents have changed, the newest last, or review, apply and undo it.

    An ID is any unique start of a change's id, with or without `change-`. The id of a task, or of
    a job or an inbox item with an open change, works too.
    """
    with connect(project or options.here()) as client:
        page = partial(client.request, "kanna/change/list", project=project, jobId=job_id)
        newest = page(ChangePage, state=state, limit=limit)
        if as_json:
            say(to_json(newest))
            return
        # A day's chatting must not push the night's work off the list.
        is_cut = newest.cursor and not state
        waiting = page(ChangePage, state="open", limit=PAGE_ITEMS).changes if is_cut else []
    found = [each for each in waiting if each not in newest.changes] + newest.changes
    if not found:
        remark("No changes.")
        return
    say(table(("ID", "MADE", "STATE", "SIZE", "PROJECT", "TITLE"), list(map(_row, found))))
    if newest.cursor:
        remark("There are older ones: raise --limit to see them.")


def _row(change: Change) -> tuple[str, ...]:
    check = f", {change.check.label}" if change.check else ""
    state = change.state + (check or ", from failed work" * change.failed)
    state += ", no longer merges" * bool(change.conflicts)
    if pull := change.pull_request:
        state += f", #{pull.number}" if pull.number else ", pushed"
        state += f", CI {pull.ci}" * (pull.ci != "none")
    size = f"{plural(change.file_count, 'file')} +{change.added:,} −{change.removed:,}"
    return change.id, when(change.created_at), state, size, short_path(change.project), change.title


@changes.command()
@change_argument
@click.argument("path", required=False)
@options.as_json
def show(change_id: str, path: str | None, as_json: bool) -> None:
    """Print a change's files, what to read with care, and its diff, or that of one PATH."""
    found = request("kanna/change/get", ChangeDiff, changeId=change_id, path=path)
    if as_json:
        say(to_json(found))
        return
    say(f"{description(found.change)}\n")
    say_diff(found.diff)
    if found.change.state == "open":
        first = "update" if found.change.conflicts else "apply"
        remark(f"\nNext: kanna-ls changes {first}|publish|discard|branch|ask {found.change.id}")


@changes.command()
@change_argument
@options.yes
@options.as_json
def apply(change_id: str, yes: bool, as_json: bool) -> None:
    """Merge a change into your checkout, unstaged. A conflict changes nothing.

    It asks first about one that failed, is unproven or has files to read with care.
    """
    _settle("apply", change_id, as_json, yes=yes)


@changes.command()
@change_argument
@options.yes
@options.as_json
def revert(change_id: str, yes: bool, as_json: bool) -> None:
    """Take an applied change out of your checkout again, or undo a chat's turn."""
    _settle("revert", change_id, as_json, yes=yes)


@changes.command()
@change_argument
@options.as_json
def discard(change_id: str, as_json: bool) -> None:
    """Reject a change. Its job does not offer the same one again."""
    _settle("discard", change_id, as_json, yes=True)


@changes.command()
@change_argument
@options.as_json
def update(change_id: str, as_json: bool) -> None:
    """Move a change onto today's base and check it again. The agent resolves any conflict.

    This starts a run, and does not wait for it.
    """
    say_started(request("kanna/change/update", OneRun, options.here(), changeId=change_id), as_json)


@changes.command()
@change_argument
@click.option("--draft/--ready", default=None, help="How to open it. Default: as pr=, else ready.")
@click.option("--base", metavar="BRANCH", help="The branch that it is for. Default: its own base.")
@options.yes
@options.as_json
def publish(change_id: str, draft: bool | None, base: str | None, yes: bool, as_json: bool) -> None:
    """Push a change as a branch, and open or update its pull request.

    It asks first about one that failed, is unproven or has files to read with care.
    """
    _settle("publish", change_id, as_json, yes=yes, draft=draft, base=base)


def _settle(verb: str, change_id: str, as_json: bool, *, yes: bool, **params: Any) -> None:
    change_id = change_id if yes else ask_first(verb, change_id)
    settled = request(f"kanna/change/{verb}", OneChange, changeId=change_id, **params)
    say(to_json(settled) if as_json else settled.change.text)


@changes.command()
@change_argument
@click.argument("name", required=False)
@options.as_json
def branch(change_id: str, name: str | None, as_json: bool) -> None:
    """Commit a change on a new branch, and print its name. Your checkout stays as it is."""
    made = request("kanna/change/branch", ChangeBranched, changeId=change_id, name=name)
    say(to_json(made) if as_json else made.branch)


@changes.command()
@change_argument
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--follow", "-f", is_flag=True, help="Print the answer, until the turn ends.")
@options.permissions
@options.as_json
def ask(
    change_id: str, words: tuple[str, ...], follow: bool, permissions: str | None, as_json: bool
) -> None:
    """Ask for changes: give the agent another turn on this change."""
    chat_id = request("kanna/change/ask", ChatId, changeId=change_id).chat_id
    if not (follow or as_json):
        remark(f"Watch the agent with: {command('chat', '--chat', chat_id)}")
    context = click.get_current_context()
    context.invoke(
        send,
        text=" ".join(words),
        chat_id=chat_id,
        follow=follow,
        permissions=permissions,
        as_json=as_json,
    )
