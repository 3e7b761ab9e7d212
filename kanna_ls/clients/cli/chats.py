"""`chat`, and `chats` with its subcommands."""

import os
import stat
import sys

import click

from kanna_ls.clients import options
from kanna_ls.clients.answers import how_to_answer, question_lines, read_answer
from kanna_ls.clients.client import HostClient, connect, request
from kanna_ls.clients.conversion import to_json
from kanna_ls.clients.output import (
    ClientError,
    command,
    confirm,
    remark,
    say,
    short_path,
    when,
)
from kanna_ls.clients.tables import table
from kanna_ls.model.limits import PAGE_ITEMS, one_line
from kanna_ls.server.wire.chats import (
    Answered,
    Chat,
    ChatPage,
    Entry,
    EntryPage,
    FoundChat,
    Matches,
    OneChat,
    Question,
)
from kanna_ls.server.wire.jobs import Jobs
from kanna_ls.syntax.messages import plural

chat_argument = click.argument("prefix", metavar="ID")


def find_chat(client: HostClient, prefix: str) -> Chat:
    return client.request("kanna/chat/get", FoundChat, chatId=prefix).chat


def chosen_chat(client: HostClient, prefix: str | None, latest: bool, project: str) -> str | None:
    """The id that `--chat` or `--continue` names."""
    if not latest:
        return None if prefix is None else find_chat(client, prefix).id
    if prefix:
        raise click.UsageError("Give --chat or --continue, not both.")
    page = client.request(
        "kanna/chat/list", ChatPage, project=project, archived=False, spawned=False, limit=1
    )
    if not page.chats:
        raise ClientError(f"There is no chat in {project} to continue.")
    return page.chats[-1].id


@click.command()
@options.chat_options
@click.option("--at", "entry_id", metavar="ENTRY", help="With --chat: show this match of a search.")
def chat(
    chat_id: str | None,
    latest: bool,
    project: str,
    settings: dict[str, str],
    entry_id: str | None,
) -> None:
    """Chat with a coding agent, and arm jobs with /cron.

    \b
    /          pick a command or skill    Ctrl-O     buttons of cards and jobs
    Tab        complete, or take the fix  Ctrl-G     settings, search and more
    Alt-Enter  new line                   Ctrl-T     show what is folded
    Up, Down   earlier messages           Shift-Tab  change the permissions
    Ctrl-C     cancel the turn            Ctrl-D     leave; turns and jobs go on
    """
    if entry_id and not chat_id:
        raise click.UsageError("--at goes with --chat.")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ClientError(
            "A chat needs a terminal. In a script, use `kanna-ls send --follow TEXT`."
        )
    import asyncio

    from kanna_ls.clients.chat.app import Screen

    if latest or chat_id is not None:
        with connect(project) as client:
            chat_id = chosen_chat(client, chat_id, latest, project)
    asyncio.run(Screen(project, settings).run(chat_id, entry_id))


@click.command()
def acp() -> None:
    """Be an agent for Zed, JetBrains, CodeCompanion or any other ACP editor.

    It speaks the Agent Client Protocol on standard input and output. Each session is a chat.
    """
    if any(stat.S_IFMT(os.fstat(fd).st_mode) not in (stat.S_IFIFO, stat.S_IFSOCK) for fd in (0, 1)):
        raise ClientError("An editor starts this command, with pipes as its input and output.")
    from kanna_ls.clients.acp.agent import run_agent  # It is slow, and `--help` does without.

    run_agent()


@options.listing
@options.project_filter
@click.option("--archived", is_flag=True, help="The archived ones instead.")
@click.option("--spawned", "--all", is_flag=True, help="Also those that jobs spawned.")
@click.option("--search", "query", metavar="TEXT", help="Find these words in all that was said.")
@options.limit(50)
@options.as_json
def chats(
    project: str | None, archived: bool, spawned: bool, query: str | None, limit: int, as_json: bool
) -> None:
    """List chats, the newest last, or rename, archive, delete, cancel and answer them.

    An ID is any unique start of a chat's id.
    """
    if query is not None:
        _search(query, project, limit, as_json)
        return
    # Scripts rely on finding every chat in the JSON.
    page = request(
        "kanna/chat/list",
        ChatPage,
        project=project,
        archived=archived,
        spawned=None if spawned or as_json else False,
        limit=limit,
    )
    if as_json:
        say(to_json(page))
    elif not page.chats:
        remark("No archived chats." if archived else "No chats. Start one with `kanna-ls chat`.")
    else:
        say(table(("ID", "UPDATED", "STATE", "PROJECT", "TITLE"), list(map(_row, page.chats))))
        if page.cursor:
            remark("There are older ones: raise --limit to see them.")


def _search(query: str, project: str | None, limit: int, as_json: bool) -> None:
    found = request("kanna/chat/search", Matches, query=query, project=project, limit=limit)
    if as_json:
        say(to_json(found))
    elif not found.matches:
        remark("No chat has these words.")
    else:
        rows = [
            (m.chat_id, m.entry_id, when(m.at), one_line(m.title, 30), m.text)
            for m in reversed(found.matches)
        ]
        say(table(("ID", "ENTRY", "WHEN", "TITLE", "MATCH"), rows))
        remark("Open one at its match with: kanna-ls chat --chat ID --at ENTRY")


def _row(chat: Chat) -> tuple[str, ...]:
    state = chat.status + ", jobs" * chat.has_active_job + ", unread" * chat.unread
    return chat.id, when(chat.updated_at), state, short_path(chat.project), chat.title


@chats.command()
@chat_argument
@options.as_json
def show(prefix: str, as_json: bool) -> None:
    """Describe a chat, with the command that resumes it in the agent's own terminal."""
    found = request("kanna/chat/get", FoundChat, chatId=prefix)
    chat = found.chat
    rows = [
        ("Title", chat.title),
        ("Project", short_path(chat.project)),
        ("Agent", " · ".join(filter(None, [chat.provider, chat.model, chat.effort]))),
        ("Permissions", chat.permissions),
        *(("Allowed", grant.text) for grant in chat.grants),
        ("State", chat.status + ", archived" * chat.archived),
    ]
    # Not in the table, which would close up the spaces in a quoted path.
    resume = f"\n\nResume it with: {found.resume_command}" if found.resume_command else ""
    say(to_json(found) if as_json else table(("Chat", chat.id), rows) + resume)


@chats.command()
@chat_argument
@click.argument("title", nargs=-1, required=True)
@options.as_json
def rename(prefix: str, title: tuple[str, ...], as_json: bool) -> None:
    """Give a chat a new title."""
    _update(prefix, {"title": " ".join(title)}, "Renamed", as_json)


@chats.command()
@chat_argument
@options.as_json
def archive(prefix: str, as_json: bool) -> None:
    """Put a chat away, and pause its jobs."""
    _update(prefix, {"archived": True}, "Archived", as_json)


@chats.command()
@chat_argument
@options.as_json
def unarchive(prefix: str, as_json: bool) -> None:
    """Bring an archived chat back. Its jobs stay paused."""
    _update(prefix, {"archived": False}, "Unarchived", as_json)


def _update(prefix: str, change: dict[str, object], done: str, as_json: bool) -> None:
    with connect() as client:
        chat_id = find_chat(client, prefix).id
        changed = client.request("kanna/chat/update", OneChat, chatId=chat_id, **change)
    say(to_json(changed) if as_json else f"{done} {chat_id}: {changed.chat.title}")


@chats.command()
@chat_argument
@options.yes
@options.as_json
def delete(prefix: str, yes: bool, as_json: bool) -> None:
    """Delete a chat for good, with its jobs. It asks first if there are any."""
    with connect() as client:
        found = find_chat(client, prefix)
        jobs = client.request("kanna/job/list", Jobs, chatId=found.id).jobs
        if jobs and not yes:
            confirm(f"Delete “{found.title}”, and remove its {plural(len(jobs), 'job')}?")
        client.request("kanna/chat/delete", object, chatId=found.id)
    say(to_json({"chatId": found.id}) if as_json else f"Deleted {found.id}: {found.title}")


@chats.command()
@chat_argument
@options.as_json
def cancel(prefix: str, as_json: bool) -> None:
    """Stop a chat's turn. Queued messages go on."""
    with connect() as client:
        found = find_chat(client, prefix)
        client.request("kanna/chat/cancel", object, chatId=found.id)
    was_busy = found.status != "idle"
    said = f"Stopped the turn in {found.id}." if was_busy else f"{found.id} has no turn to stop."
    say(to_json({"chatId": found.id, "cancelled": was_busy}) if as_json else said)


@chats.command()
@chat_argument
@click.argument("typed", metavar="[ANSWER]...", nargs=-1)
@click.option("--reason", metavar="TEXT", help="With deny: tell the agent why.")
@options.as_json
def answer(prefix: str, typed: tuple[str, ...], reason: str | None, as_json: bool) -> None:
    """Answer the question that waits in a chat, or with no ANSWER show it.

    Give one ANSWER for each part of the question: a choice's number or label, or your own words.
    """
    with connect() as client:
        chat_id = find_chat(client, prefix).id
        entry, question = _open_question(client, chat_id)
        if not typed:
            say(to_json(entry) if as_json else "\n".join(question_lines(question)))
            how = command("chats", "answer", chat_id, *["ANSWER"] * len(question.items))
            remark(f"{how_to_answer(question.items[0])}: {how}")
            return
        if len(question.items) == 1:
            typed = (" ".join(typed),)
        if len(typed) != len(question.items):
            raise ClientError(
                f"The question has {len(question.items)} parts. Give an answer to each."
            )
        answers = {
            item.id: read_answer(item, text)
            for item, text in zip(question.items, typed, strict=True)
        }
        answered = client.request(
            "kanna/chat/answer",
            Answered,
            chatId=chat_id,
            entryId=entry.id,
            answers=answers,
            reason=reason,
        )
    if not answered.accepted:
        raise ClientError("That question was no longer open.")
    given = "; ".join(map(", ".join, answers.values()))
    say(to_json(answered) if as_json else f"Answered: {given}")


def _open_question(client: HostClient, chat_id: str) -> tuple[Entry, Question]:
    page = client.request("kanna/chat/history", EntryPage, chatId=chat_id, limit=PAGE_ITEMS)
    for entry in page.entries:
        if entry.question and entry.question.state == "open":
            return entry, entry.question
    raise ClientError(f"No question waits in {chat_id}.")
