"""How `send` prints for a person: its cards look as they do in `chat`."""

import shutil
from collections.abc import Callable

import click
from attrs import evolve

from kanna_ls.clients.chat.cards import EntryRenderer
from kanna_ls.clients.chat.lines import ansi
from kanna_ls.clients.chat.transcript import EntryChunk
from kanna_ls.clients.cli.reports import PlainText
from kanna_ls.server.wire.chats import Entry


class StyledText(PlainText):
    def __init__(self, tell_id: Callable[[str], None], *, verbose: bool) -> None:
        super().__init__(tell_id, verbose=verbose)
        self._column = EntryRenderer()

    def _card(self, entry: Entry, *, is_aside: bool) -> None:
        width = shutil.get_terminal_size().columns - 1
        click.echo(
            ansi(self._column.draw(EntryChunk(evolve(entry, actions=[]), whole=True), width)),
            err=is_aside,
        )
