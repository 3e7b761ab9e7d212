"""The ways in which `send` prints what it follows."""

from collections.abc import Callable
from typing import Protocol

from kanna_ls.cli.client import to_json
from kanna_ls.cli.entries import is_live, whole_title
from kanna_ls.cli.output import remark, say
from kanna_ls.server.wire.chats import Entry


class Report(Protocol):
    def begin(self, chat_id: str, entry_id: str) -> None: ...

    def show(self, entry: Entry) -> None:
        """The entry is new, or has changed."""

    def end(self) -> None: ...


class PlainText:
    """Answers and cards go to standard output, and tool calls and errors to standard error."""

    def __init__(self, tell_id: Callable[[str], None]) -> None:
        self._tell_id = tell_id
        self._printed: dict[str, str] = {}
        self._mid_line = False

    def begin(self, chat_id: str, entry_id: str) -> None:
        self._tell_id(chat_id)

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
            if printed is None:
                remark(f"* {whole_title(entry.tool)}")
            if entry.tool.status == "failed":
                remark(f"  failed: {entry.tool.output.strip().partition(chr(10))[0]}")
        elif is_live(entry):
            return
        elif entry.text != printed:
            self.end()
            self._card(entry, is_error=entry.kind in ("error", "cronError"))
        self._printed[entry.id] = entry.text

    def _card(self, entry: Entry, *, is_error: bool) -> None:
        (remark if is_error else say)(entry.text.rstrip("\n"))

    def end(self) -> None:
        if self._mid_line:
            say()
        self._mid_line = False


class JsonLines:
    """The ids, then each entry once it is finished."""

    def begin(self, chat_id: str, entry_id: str) -> None:
        say(to_json({"chatId": chat_id, "entryId": entry_id}))

    def show(self, entry: Entry) -> None:
        if entry.question or not is_live(entry):
            say(to_json(entry))

    def end(self) -> None:
        pass


class JsonObject:
    """The ids, with the `entries` that answer the message."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = {}
        self._entries: dict[str, Entry] = {}

    def begin(self, chat_id: str, entry_id: str) -> None:
        self._ids = {"chatId": chat_id, "entryId": entry_id}

    def show(self, entry: Entry) -> None:
        if entry.kind != "user":
            self._entries[entry.id] = entry

    def end(self) -> None:
        say(to_json({**self._ids, "entries": list(self._entries.values())}))
