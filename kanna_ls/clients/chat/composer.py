"""The draft as an LSP document. The host says what fits, what is wrong and how to fix it."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from typing import Any, cast

from attrs import frozen

from kanna_ls.clients.client import Json, PublishedDiagnostics
from kanna_ls.clients.connection import Connection
from kanna_ls.clients.output import ClientError
from kanna_ls.tasks import Tasks

_NAME_ALONE = re.compile(r"/\S+ ")


@frozen
class Suggestion:
    label: str
    detail: str
    # The draft, and its cursor, once this is taken.
    text: str
    cursor: int


@frozen
class Problem:
    start: int
    end: int
    message: str
    # As in LSP: 1 is an error, 2 a warning, and the others are hints.
    severity: int
    # The corrected drafts, the likeliest first.
    fixes: list[Suggestion]


class Composer:
    def __init__(self, connection: Connection, changed: Callable[[], None]) -> None:
        self._connection, self._changed = connection, changed
        self._tasks = Tasks()
        self._asked: set[asyncio.Task[None]] = set()
        self._uri: str | None = None
        self._version = 0
        self._text, self._cursor = "", 0
        self.suggestions: list[Suggestion] = []
        # The draft that they were made for.
        self.suggested_for = ""
        self.problems: list[Problem] = []
        # The schedule in words.
        self.hint = ""
        # What the command takes, while its name is all that is typed.
        self.usage = ""

    def open(self, uri: str) -> None:
        """Open the draft as this document, in place of the last."""
        if self._uri:
            self._connection.notify("textDocument/didClose", textDocument={"uri": self._uri})
        document = {"uri": uri, "languageId": "kanna", "version": self._version, "text": self._text}
        self._uri = uri
        self._connection.notify("textDocument/didOpen", textDocument=document)
        self.refresh()

    def edit(self, text: str, cursor: int) -> None:
        if (text, cursor) == (self._text, self._cursor):
            return
        if text != self._text and self._uri:
            self._version += 1
            self._connection.notify(
                "textDocument/didChange",
                textDocument={"uri": self._uri, "version": self._version},
                contentChanges=[{"text": text}],
            )
        self._text, self._cursor = text, cursor
        if not text:
            self.suggestions, self.problems, self.hint, self.usage = [], [], "", ""
        self.refresh()

    def refresh(self) -> None:
        if self._uri and self._text:
            self._start(self._look())

    def diagnosed(self, event: PublishedDiagnostics) -> None:
        if event.uri == self._uri and event.version in (None, self._version):
            self._start(self._find_fixes(event.diagnostics))

    @property
    def is_current(self) -> bool:
        """Whether the suggestions and fixes are known to be those of the present draft."""
        return not self._asked

    async def settle(self) -> None:
        while self._asked:
            await asyncio.wait(self._asked)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._tasks.start(work)
        self._asked.add(task)
        task.add_done_callback(self._asked.discard)

    async def _look(self) -> None:
        text, cursor = self._text, self._cursor
        found = await self._ask("completion", position=position_of(cursor, text))
        whole = {"start": position_of(0, text), "end": position_of(len(text), text)}
        hints = await self._ask("inlayHint", range=whole)
        usage = await self._usage(text)
        if (text, cursor) == (self._text, self._cursor):
            items = sorted(found, key=lambda item: item.get("sortText") or item["label"])
            self.suggestions = [_suggestion(item, text) for item in items]
            self.suggested_for = text
            self.hint = " ".join(hint["label"] for hint in hints)
            self.usage = usage
            self._changed()

    async def _usage(self, text: str) -> str:
        if not _NAME_ALONE.fullmatch(text):
            return ""
        name = text.rstrip()
        found = await self._ask("completion", position=position_of(len(name), text))
        return next((item.get("detail") or "" for item in found if item["label"] == name), "")

    async def _find_fixes(self, diagnostics: list[Json]) -> None:
        text, problems = self._text, []
        for each in diagnostics:
            start, end = _span(each["range"], text)
            context = {"diagnostics": [each], "only": ["quickfix"]}
            offered = await self._ask("codeAction", range=each["range"], context=context)
            offered.sort(key=lambda action: not action.get("isPreferred"))
            fixes = [_fix(action, text) for action in offered if "edit" in action]
            problems.append(Problem(start, end, each["message"], each.get("severity", 1), fixes))
        if text == self._text:
            self.problems = problems
            self._changed()

    async def _ask(self, feature: str, **params: Json) -> list[Json]:
        try:
            found = await self._connection.request(
                f"textDocument/{feature}", object, textDocument={"uri": self._uri}, **params
            )
        except ClientError:
            return []  # Help with typing is optional, and sending says what is wrong.
        return cast(list[Json], found["items"] if isinstance(found, dict) else found or [])


def _suggestion(item: Json, text: str) -> Suggestion:
    taken, cursor = _edited(text, item["textEdit"])
    # After a whole word comes the next one, as in a shell. `tz=` and `chat:` go on.
    if cursor == len(taken) and taken[-1:].isalnum():
        taken, cursor = f"{taken} ", cursor + 1
    return Suggestion(item["label"], item.get("detail") or "", taken, cursor)


def _fix(action: Json, text: str) -> Suggestion:
    [[edit]] = action["edit"]["changes"].values()
    fixed, _ = _edited(text, edit)
    return Suggestion(action["title"], fixed, fixed, len(fixed))


def _edited(text: str, edit: Json) -> tuple[str, int]:
    """A text with an edit made in it, and where the edit ends."""
    start, end = _span(edit["range"], text)
    return text[:start] + edit["newText"] + text[end:], start + len(edit["newText"])


def _span(range: Json, text: str) -> tuple[int, int]:
    return offset_of(range["start"], text), offset_of(range["end"], text)


def position_of(offset: int, text: str) -> Json:
    """An offset as an LSP position, which counts in UTF-16 unless asked otherwise."""
    *above, line = text[:offset].split("\n")
    return {"line": len(above), "character": len(line.encode("utf-16-le", "replace")) // 2}


def offset_of(position: Json, text: str) -> int:
    lines, number = text.split("\n"), position["line"]
    if number >= len(lines):
        return len(text)
    before = lines[number].encode("utf-16-le", "replace")[: 2 * position["character"]]
    return sum(len(each) + 1 for each in lines[:number]) + len(before.decode("utf-16-le", "ignore"))
