"""`send`: one message from a script or a shell."""

import fcntl
import sys
import termios
import time
from datetime import timedelta

import click

from kanna_ls.clients import options
from kanna_ls.clients.cli.chats import chosen_chat
from kanna_ls.clients.cli.follow import Follower, Notifications
from kanna_ls.clients.cli.reports import JsonLinesReporter, JsonReporter, Reporter, TextReporter
from kanna_ls.clients.client import HostClient, Json, connect
from kanna_ls.clients.conversion import to_json
from kanna_ls.clients.output import ClientError, remark, say
from kanna_ls.model.limits import MESSAGE_CHARS
from kanna_ls.server.wire.chats import OneChat, OpenedChat, Sent
from kanna_ls.server.wire.syntax import ParsedPrompt


@click.command()
@click.argument("text")
@click.argument("dash", metavar="[-]", required=False)
@click.option(
    "--follow", "-f", is_flag=True, help="Print the answer, or a new job's runs, until the end."
)
@click.option(
    "--timeout",
    type=options.duration,
    help="With --follow: after this long, such as 90 or 10m, stop the turn and exit 124.",
)
@options.attach
@click.option("--steer", is_flag=True, help="Join the chat's running turn, instead of queueing.")
@click.option("--verbose", "-v", is_flag=True, help="Also thinking, plans and changes, in full.")
@options.chat_options
@options.as_json
def send(
    text: str,
    dash: str | None,
    follow: bool,
    timeout: timedelta | None,
    attachments: list[Json],
    steer: bool,
    verbose: bool,
    chat_id: str | None,
    latest: bool,
    project: str,
    as_json: bool,
    settings: dict[str, str],
) -> None:
    """Send a message or a /cron line, and print the chat's id.

    A - stands for standard input: alone, or after TEXT to send both. A /cron line acts at once, and
    its card is printed. Exits 1 if the line is invalid or, with --follow, if the turn or the job's
    last run did not complete. Exits 3 if a question waits and there is no terminal to ask it on.

    \b
    kanna-ls send --follow 'why does the build fail?'
    git diff | kanna-ls send --follow 'review this' -
    kanna-ls send '/cron summarise the new commits spawn @daily permissions=read'
    """
    if timeout and not follow:
        raise click.UsageError("--timeout goes with --follow.")
    is_input_settled = "-" in (text, dash) or _warn_of_unread_input()
    text = _message(text, dash)
    message: Json = {"text": text, "steer": steer or None, "attachments": attachments or None}
    events = Notifications()
    if timeout:
        events.deadline = time.monotonic() + timeout.total_seconds()
    with connect(project, events.put) as client:
        kind = client.request("kanna/command/parse", ParsedPrompt, text=text, project=project).kind
        chat_id = chosen_chat(client, chat_id, latest, project)
        if chat_id is None:
            chat_id, entry_id = _send_to_new_chat(client, project, settings, message)
            if kind in ("cronManage", "chatCommand"):
                # Nobody means to go on in such a chat, so `--continue` must not find it.
                client.request("kanna/chat/update", object, chatId=chat_id, archived=True)
        else:
            if settings:
                client.request("kanna/chat/update", OneChat, chatId=chat_id, **settings)
            entry_id = _send(client, chat_id, message)
        report = _begin_report(chat_id, entry_id, follow, as_json, verbose)
        follower = Follower(client, events, report, chat_id, entry_id)
        try:
            if follow and kind in ("cronArm", "cronError", "task"):
                follower.follow_job()
            elif follow:
                follower.follow_turn()
            elif kind.startswith("cron"):
                follower.follow_command()
            else:
                follower.follow_if_answered()
        finally:
            report.end()
            if not is_input_settled:
                _warn_of_unread_input()  # The program before us in a pipe may be slow to write.


def _begin_report(
    chat_id: str, entry_id: str, follow: bool, as_json: bool, verbose: bool
) -> Reporter:
    """Say where the message has gone, and return what reports the rest."""
    ids = {"chatId": chat_id, "entryId": entry_id}
    if as_json and not follow:
        return JsonReporter(ids, verbose=verbose)
    if as_json:
        say(to_json(ids))
        return JsonLinesReporter(verbose=verbose)
    # When following, standard output is the answer alone.
    click.echo(f"Chat: {chat_id}" if follow else chat_id, err=follow)
    if not (sys.stdout.isatty() and sys.stderr.isatty()):
        return TextReporter(verbose=verbose)
    from kanna_ls.clients.chat.cards import EntryRenderer  # A script does without importing rich.

    return TextReporter(verbose=verbose, draw=EntryRenderer().draw_alone)


def _message(text: str, dash: str | None) -> str:
    words = [text] if dash is None else [text, dash]
    if len(words) == 2 and words.count("-") != 1:
        raise click.UsageError("Put the message in quotes. Only a - may go with it.")
    parts = [_read_standard_input() if each == "-" else each for each in words]
    if not any(part.strip() for part in parts):
        raise ClientError("The message is empty.")
    if not all(parts):
        remark("Warning: the piped input is empty.")
    return "\n\n".join(filter(None, parts))


def _warn_of_unread_input() -> bool:
    """Warn of piped input. Reading it unasked would eat the lines of a `while read` loop."""
    if waits := _input_waits():
        remark("Warning: the piped input was not sent. To send it too, add - at the end.")
    return waits


def _input_waits() -> bool:
    """Whether standard input holds something that nobody has read, found without reading it."""
    try:
        # A count of the unread bytes, for a file, a pipe or a socket.
        return not sys.stdin.isatty() and any(fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4)))
    except (OSError, AttributeError):
        return False  # It is closed, or is a device such as /dev/null.


def _read_standard_input() -> str:
    # Four bytes a character at most, so what this cuts short is refused as too long.
    data = sys.stdin.buffer.read(4 * MESSAGE_CHARS + 8)
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").rstrip("\n")


def _send(client: HostClient, chat_id: str, message: Json) -> str:
    client.request("kanna/chat/open", OpenedChat, chatId=chat_id, limit=1)
    return client.request("kanna/chat/send", Sent, chatId=chat_id, **message).entry_id


def _send_to_new_chat(
    client: HostClient, project: str, settings: dict[str, str], message: Json
) -> tuple[str, str]:
    chat = client.request("kanna/chat/create", OneChat, project=project, **settings).chat
    try:
        return chat.id, _send(client, chat.id, message)
    except ClientError as failure:
        if failure.reason:
            client.request("kanna/chat/delete", object, chatId=chat.id)
        raise
