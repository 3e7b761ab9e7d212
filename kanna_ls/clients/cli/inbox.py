"""`inbox` and its subcommands."""

from queue import SimpleQueue

import click

from kanna_ls.clients import options
from kanna_ls.clients.cli.confirmation import ask_first
from kanna_ls.clients.client import HostClient, connect, request
from kanna_ls.clients.conversion import to_json
from kanna_ls.clients.display import description, runs_table, visible
from kanna_ls.clients.output import ClientError, command, remark, say, short_path, when
from kanna_ls.clients.tables import terminal_width, wrapped
from kanna_ls.model.inbox import item_named
from kanna_ls.server.wire.changes import ON_CHANGES, ChangeDiff, ChangeId
from kanna_ls.server.wire.chats import ChatId
from kanna_ls.server.wire.common import Action
from kanna_ls.server.wire.inbox import Dismissed, InboxItem, InboxItems
from kanna_ls.server.wire.jobs import JobId, RunPage
from kanna_ls.syntax.messages import listed, plural


@options.listing
@options.project_filter
@options.as_json
def inbox(project: str | None, as_json: bool) -> None:
    """List what needs you, the most urgent first, or act on it.

    An ID is any unique start or end of an item's id.
    """
    found = request("kanna/inbox/list", InboxItems, project=project)
    if as_json:
        say(to_json(found))
    elif not found.items:
        remark("Nothing needs you.")
    else:
        say("\n\n".join([wrapped(found.summary, terminal_width()), *map(_described, found.items)]))
        can_clear = any(item.kind not in ("question", "change") for item in found.items)
        clear = "\nClear with: kanna-ls inbox dismiss --all" * can_clear
        remark(f"\nAct with: kanna-ls inbox do ID ACTION{clear}")


def _described(item: InboxItem) -> str:
    count = f" {item.count:,}×" if item.count > 1 else ""
    head = f"{item.id}  {item.kind}{count} · {when(item.at)} · {short_path(item.project)}"
    buttons = " ".join(f"[{action.title}]" for action in item.actions)
    width = terminal_width()
    lines = (wrapped(line, width, "  ").rstrip() for line in [*item.text.splitlines(), buttons])
    return "\n".join([wrapped(head, width), *lines])


@inbox.command()
@click.argument("item_id", metavar="[ID]", required=False)
@click.option("--all", "everything", is_flag=True, help="All but questions and open changes.")
@options.project_filter
@options.as_json
def dismiss(item_id: str | None, everything: bool, project: str | None, as_json: bool) -> None:
    """Take an item off the list, and mark its chat read."""
    if everything == (item_id is not None):
        raise click.UsageError("Give either an item's ID or --all.")
    with connect(project) as client:
        done = client.request("kanna/inbox/dismiss", Dismissed, itemId=item_id, project=project)
        left = client.request("kanna/inbox/list", InboxItems, project=project).summary
    said = f"Dismissed {plural(done.dismissed, 'item')}." + f" Left: {left}." * bool(left)
    say(to_json(done) if as_json else said)


@inbox.command()
@click.argument("item_id", metavar="ID")
@click.argument("words", metavar="ACTION", nargs=-1, required=True)
@options.yes
def do(item_id: str, words: tuple[str, ...], yes: bool) -> None:
    """Press one of an item's buttons. ACTION is its title, or a unique start of that."""
    item = item_named(request("kanna/inbox/list", InboxItems).items, item_id)
    press(item.title, item.actions, " ".join(words), yes=yes)


def press(title: str, actions: list[Action], typed: str, *, yes: bool) -> None:
    """Press the button that `typed` names. Without `yes`, a doubtful one asks first."""
    events, action = SimpleQueue[object](), _button(actions, typed)
    if not yes and action.command.startswith(ON_CHANGES):
        ask_first(action.command.removeprefix(ON_CHANGES), action.arguments[0]["changeId"])
    with connect(None, events.put) as client:
        client.request(
            "workspace/executeCommand", object, command=action.command, arguments=action.arguments
        )
        shown = [_shown(client, events.get()) for _ in range(events.qsize())]
    say("\n".join(filter(None, shown)) or f"{action.title}: {title}")


def _button(actions: list[Action], typed: str) -> Action:
    wanted = typed.strip().casefold()
    found = [each for each in actions if each.title.casefold() == wanted] or [
        each for each in actions if wanted and each.title.casefold().startswith(wanted)
    ]
    if not actions:
        raise ClientError("Nothing is left to do with it.")
    if len(found) != 1:
        raise ClientError(f"Choose {listed([f'“{each.title}”' for each in actions], 'or')}.")
    return found[0]


def _shown(client: HostClient, event: object) -> str | None:
    """The text for what a notification asks to bring into view."""
    match event:
        case ChatId(chat_id=chat_id):
            return f"Open it with: {command('chat', '--chat', chat_id)}"
        case JobId(job_id=job_id):
            page = client.request("kanna/run/list", RunPage, jobId=job_id, limit=20)
            return runs_table(page.runs)
        case ChangeId(change_id=change_id):
            found = client.request("kanna/change/get", ChangeDiff, changeId=change_id)
            return f"{description(found.change)}\n\n{visible(found.diff)}"
    return None
