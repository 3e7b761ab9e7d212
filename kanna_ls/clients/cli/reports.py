"""The ways in which `send` prints what it follows."""

from collections.abc import Callable

import click

from kanna_ls.clients.conversion import to_json
from kanna_ls.clients.entries import is_commentary, is_live, whole_title
from kanna_ls.clients.output import escape_controls, remark, say
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.chats import Entry


class Reporter:
    """Is told of what a command follows. This one prints nothing."""

    def show(self, entry: Entry) -> None:
        """Report an entry that is new, or has changed."""

    def end(self) -> None:
        """Finish the output so far."""


class TextReporter(Reporter):
    """Prints answers and cards on standard output, and all the rest on standard error."""

    def __init__(self, *, verbose: bool, draw: Callable[[Entry], str] | None = None) -> None:
        """`draw` gives a card with styles, for a terminal."""
        self._verbose, self._draw = verbose, draw
        self._printed: dict[str, str] = {}
        self._mid_line = False

    def show(self, entry: Entry) -> None:
        printed = self._printed.get(entry.id)
        if entry.kind in ("user", "question") or (entry.kind == "cleared" and entry.job_id):
            return
        if entry.kind == "assistant":
            if more := entry.text[len(printed or "") :]:
                say(more, end="")
                self._mid_line = not more.endswith("\n")
            if not is_live(entry):
                self.end()
        elif entry.tool:
            self.end()
            # An agent may name a tool before it says what the call does.
            if (title := whole_title(entry.tool)) != printed:
                remark(f"* {title}")
            if entry.tool.status == "failed":
                remark(f"  failed: {entry.tool.output.strip().partition(chr(10))[0]}")
            self._printed[entry.id] = title
            return
        elif is_live(entry):
            return
        elif entry.kind == "thinking" and not self._verbose:
            if printed is None:
                self.end()
                remark(f"* Thinking: {one_line(entry.text)}")
        elif entry.text != printed:
            self.end()
            card = self._draw(entry) if self._draw else escape_controls(entry.text.rstrip("\n"))
            click.echo(card, err=is_commentary(entry) or entry.kind in ("error", "cronError"))
        self._printed[entry.id] = entry.text

    def end(self) -> None:
        if self._mid_line:
            say()
        self._mid_line = False


class JsonLinesReporter(Reporter):
    """Prints each entry once it is finished."""

    def __init__(self, *, verbose: bool) -> None:
        self._verbose = verbose

    def show(self, entry: Entry) -> None:
        if is_commentary(entry) and not self._verbose:
            return
        if entry.question or not is_live(entry):
            say(to_json(entry))


class JsonReporter(Reporter):
    """Prints one object: the ids, with the `entries` that answer the message."""

    def __init__(self, ids: dict[str, str], *, verbose: bool) -> None:
        self._ids, self._verbose = ids, verbose
        self._entries: dict[str, Entry] = {}

    def show(self, entry: Entry) -> None:
        if entry.kind != "user" and (self._verbose or not is_commentary(entry)):
            self._entries[entry.id] = entry

    def end(self) -> None:
        say(to_json({**self._ids, "entries": list(self._entries.values())}))
