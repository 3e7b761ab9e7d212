"""`export`."""

import sys
from collections.abc import Iterator

import click

from kanna_ls.clients import options
from kanna_ls.clients.cli.chats import find_chat
from kanna_ls.clients.client import HostClient, connect
from kanna_ls.clients.output import escape_controls
from kanna_ls.server.wire.chats import ExportedChat
from kanna_ls.server.wire.common import Exported


@click.command()
@click.option("--chat", "chat_id", metavar="ID", help="This chat, as Markdown.")
@click.option("--jobs", is_flag=True, help="Jobs, as a .kanna file that `apply` arms again.")
@options.project_filter
def export(chat_id: str | None, jobs: bool, project: str | None) -> None:
    """Print a chat as Markdown, or jobs as a .kanna file."""
    if jobs == (chat_id is not None):
        raise click.UsageError("Give either --chat ID or --jobs.")
    if project and not jobs:
        raise click.UsageError("--project goes with --jobs.")
    with connect(project) as client:
        if chat_id is None:
            text = client.request("kanna/job/export", Exported, project=project).text
        else:
            chat_id = find_chat(client, chat_id).id
            text = "".join(_pages(client, chat_id))
    # A file of jobs must arm exactly the same jobs.
    sys.stdout.write(text if jobs and not sys.stdout.isatty() else escape_controls(text))
    sys.stdout.flush()


def _pages(client: HostClient, chat_id: str) -> Iterator[str]:
    """A chat's Markdown in pages, since a long one does not fit one message."""
    cursor = None
    while True:
        page = client.request(
            "kanna/chat/export", ExportedChat, chatId=chat_id, paged=True, after=cursor
        )
        yield page.text
        if not (cursor := page.cursor):
            return
