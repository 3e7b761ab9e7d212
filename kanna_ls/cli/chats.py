"""`chat` and `chats`."""

import sys

import click

from kanna_ls.cli import options
from kanna_ls.cli.client import Client, connect, to_json
from kanna_ls.cli.output import Failure, remark, say, short_path, table, when
from kanna_ls.model.limits import PAGE_ITEMS
from kanna_ls.server.wire import objects, results


def chosen_chat(client: Client, chat_id: str | None, latest: bool, project: str) -> str | None:
    """The id that `--chat` or `--continue` names."""
    if not latest:
        return chat_id
    if chat_id:
        raise click.UsageError("Give --chat or --continue, not both.")
    cursor = None
    while True:
        page = client.request(
            "kanna/chat/list", results.ChatPage, project=project, archived=False, before=cursor
        )
        # A job's chats are always the newest, and never the ones that the user was in.
        if own := [each for each in page.chats if each.job_id is None]:
            return own[-1].id
        if not (cursor := page.cursor):
            raise Failure(f"There is no chat in {project} to continue.")


@click.command()
@options.chat_options
def chat(chat_id: str | None, latest: bool, project: str, **settings: str | None) -> None:
    """Chat with a coding agent, and arm jobs with /cron.

    \b
    /          pick a command or skill    Ctrl-O     buttons of cards and jobs
    Tab        complete, or take the fix  Shift-Tab  change the permissions
    Alt-Enter  new line                   Ctrl-C     cancel the turn
    Up, Down   earlier messages           Ctrl-D     leave; turns and jobs go on
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Failure("A chat needs a terminal. In a script, use `kanna-ls send --follow TEXT`.")
    from kanna_ls.cli.chat.app import run_chat

    if latest:
        with connect(project) as client:
            chat_id = chosen_chat(client, chat_id, latest, project)
    run_chat(project, chat_id, options.ChatSettings(**settings))


@click.command()
@options.project_filter
@click.option("--archived", is_flag=True, help="The archived ones instead.")
@click.option(
    "--limit",
    type=click.IntRange(1, PAGE_ITEMS),
    default=50,
    show_default=True,
    metavar="N",
    help="The newest N.",
)
@options.as_json
def chats(project: str | None, archived: bool, limit: int, as_json: bool) -> None:
    """List chats, the newest last."""
    with connect(project) as client:
        page = client.request(
            "kanna/chat/list", results.ChatPage, project=project, archived=archived, limit=limit
        )
    if as_json:
        say(to_json(page))
    elif not page.chats:
        remark("No archived chats." if archived else "No chats. Start one with `kanna-ls chat`.")
    else:
        say(table(("ID", "UPDATED", "STATE", "PROJECT", "TITLE"), list(map(_row, page.chats))))
        if page.cursor:
            remark("There are older ones: raise --limit to see them.")


def _row(chat: objects.Chat) -> tuple[str, ...]:
    state = chat.status + ", jobs" * chat.has_active_job + ", unread" * chat.unread
    return chat.id, when(chat.updated_at), state, short_path(chat.project), chat.title
