"""`send`: one message from a script or a shell."""

import sys
from queue import SimpleQueue

import click

from kanna_ls.cli import options
from kanna_ls.cli.chats import chosen_chat
from kanna_ls.cli.client import Client, connect
from kanna_ls.cli.follow import Follower
from kanna_ls.cli.output import Failure, remark, say
from kanna_ls.cli.reports import JsonLines, JsonObject, PlainText, Report
from kanna_ls.model.limits import MESSAGE_CHARS
from kanna_ls.server.wire import results


@click.command()
@click.argument("text")
@click.option(
    "--follow", "-f", is_flag=True, help="Print the answer, or a new job's runs, until the end."
)
@options.chat_options
@options.as_json
def send(
    text: str,
    follow: bool,
    chat_id: str | None,
    latest: bool,
    project: str,
    as_json: bool,
    **settings: str | None,
) -> None:
    """Send a message or a /cron line, and print the chat's id.

    A TEXT of - is read from standard input. A /cron line acts at once, and its card is printed.
    Exits 1 if the line is invalid or, with --follow, if the turn or the job's last run did not
    complete. Exits 3 if a question waits and there is no terminal to ask it on.

    \b
    kanna-ls send --follow 'why does the build fail?'
    kanna-ls send '/cron check CI and report failures spawn @hourly'
    """
    text = _read_standard_input() if text == "-" else text
    if not text.strip():
        raise Failure("The message is empty.")
    news = SimpleQueue[object]()
    with connect(project, news.put) as client:
        kind = client.request("kanna/command/parse", results.ParsedPrompt, text=text).kind
        chat_id = chosen_chat(client, chat_id, latest, project)
        chosen = options.ChatSettings(**settings).given()
        if chat_id is None:
            chat_id, entry_id = _send_to_new_chat(client, project, chosen, text)
        else:
            if chosen:
                client.request("kanna/chat/update", results.OneChat, chatId=chat_id, **chosen)
            entry_id = _send(client, chat_id, text)
        report = _report(follow, as_json)
        report.begin(chat_id, entry_id)
        follower = Follower(client, news, report, chat_id, entry_id)
        try:
            if follow and kind in ("cronArm", "cronError"):
                follower.follow_job()
            elif follow:
                follower.follow_turn()
            elif kind.startswith("cron"):
                follower.follow_command()
        finally:
            report.end()


def _report(follow: bool, as_json: bool) -> Report:
    if as_json:
        return JsonLines() if follow else JsonObject()
    # When following, standard output is the answer alone.
    tell_id = (lambda chat_id: remark(f"Chat: {chat_id}")) if follow else say
    if not (sys.stdout.isatty() and sys.stderr.isatty()):
        return PlainText(tell_id)
    from kanna_ls.cli.styled import StyledText  # a script does without the time that rich takes

    return StyledText(tell_id)


def _read_standard_input() -> str:
    # Four bytes a character at most, so what this cuts short is refused as too long.
    data = sys.stdin.buffer.read(4 * MESSAGE_CHARS + 8)
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").rstrip("\n")


def _send(client: Client, chat_id: str, text: str) -> str:
    client.request("kanna/chat/open", results.OpenedChat, chatId=chat_id, limit=1)
    return client.request("kanna/chat/send", results.Sent, chatId=chat_id, text=text).entry_id


def _send_to_new_chat(
    client: Client, project: str, settings: dict[str, str], text: str
) -> tuple[str, str]:
    chat = client.request("kanna/chat/create", results.OneChat, project=project, **settings).chat
    try:
        return chat.id, _send(client, chat.id, text)
    except Failure as failure:
        if failure.reason:
            client.request("kanna/chat/delete", object, chatId=chat.id)
        raise
