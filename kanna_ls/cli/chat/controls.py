"""What each key does, given the draft and whatever is on offer around it."""

import time
from collections.abc import Callable, Coroutine
from typing import Any

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document

from kanna_ls.cli.answers import read_answer
from kanna_ls.cli.chat.composer import Suggestion
from kanna_ls.cli.chat.menus import Asking, Buttons, buttons_of
from kanna_ls.cli.chat.session import Session
from kanna_ls.cli.options import ChatSettings
from kanna_ls.cli.output import Failure
from kanna_ls.model.turn import Permissions
from kanna_ls.tasks import Tasks

_FLASH_SECONDS = 3
_LEAVE = "Press Ctrl-C again, or Ctrl-D, to leave."


class Controls:
    def __init__(self, project: str, settings: ChatSettings, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._asking: Asking | None = None
        self._flash = ("", 0.0)
        # The draft for which the picker stays shut.
        self._dismissed: str | None = None
        self.tasks = Tasks()
        self.session = Session(project, settings, changed, self._restore)
        self.draft = Buffer(
            multiline=True, on_text_changed=self._edited, on_cursor_position_changed=self._edited
        )
        self.buttons: Buttons | None = None
        # None until the user moves in the picker: till then Enter sends.
        self.picked: int | None = None

    @property
    def asking(self) -> Asking | None:
        entries = (piece.entry for piece in self.session.transcript.live())
        entry = next((each for each in entries if each.question), None)
        if not (entry and entry.question and self.session.connection == "up"):
            self._asking = None
            return None
        if not self._asking or self._asking.entry_id != entry.id:
            self._asking = Asking(entry.id, entry.question)
        self._asking.has_keys |= not self.draft.text
        return None if self._asking.is_complete else self._asking

    @property
    def choosing(self) -> Asking | None:
        """The question, while the keys move among its choices."""
        return None if self.draft.text or self.buttons else self.asking

    @property
    def fix(self) -> str | None:
        return next((each.fix for each in self.session.composer.problems if each.fix), None)

    @property
    def suggestions(self) -> list[Suggestion]:
        composer = self.session.composer
        must_fix = any(each.fix and each.severity == 1 for each in composer.problems)
        return [] if must_fix or self.draft.text == self._dismissed else composer.suggestions

    @property
    def flash(self) -> str:
        text, since = self._flash
        return text if time.monotonic() - since < _FLASH_SECONDS else ""

    def move(self, step: int) -> None:
        if self.buttons:
            self.buttons.selected = (self.buttons.selected + step) % len(self.buttons.rows)
        elif (asking := self.choosing) and asking.item.choices:
            asking.selected = (asking.selected + step) % len(asking.item.choices)
        elif self.suggestions:
            self.picked = ((self.picked or 0) + step) % len(self.suggestions)
        else:
            before = self.draft.text
            (self.draft.auto_down if step > 0 else self.draft.auto_up)()
            if self.draft.text != before:
                self._dismissed = self.draft.text

    def enter(self) -> None:
        text, asking = self.draft.text, self.asking
        if self.buttons:
            self.press(self.buttons.selected)
        elif self.draft.document.text_before_cursor.endswith("\\"):
            self.draft.delete_before_cursor()
            self.draft.insert_text("\n")
        elif asking and not text:
            self._answer(asking, asking.chosen())
        elif asking and asking.has_keys and asking.item.free_text:
            self._answer(asking, read_answer(asking.item, text))
            self.draft.reset()
        elif self._enter_picks():
            self._take_suggestion()
        elif text.strip():
            self.draft.reset(append_to_history=True)
            self.session.write(text)
            self._do(self.session.deliver())
        self._edited(self.draft)

    def tab(self) -> None:
        if not self.session.composer.is_current:
            self._do(self._tab_when_current(self.draft.text))
        elif self.suggestions:
            self._take_suggestion()
        elif fix := self.fix:
            self.draft.document = Document(fix)
            self._dismissed = fix

    def press(self, index: int) -> None:
        """Choose by position, among the buttons or the answers."""
        if self.buttons and index < len(self.buttons.rows):
            self._do(self.session.run(self.buttons.rows[index][0]))
            self.buttons = None
        elif (asking := self.choosing) and index < len(asking.item.choices):
            asking.selected = index
            if asking.item.multi_select:
                asking.ticked ^= {index}
            else:
                self._answer(asking, asking.chosen())

    def escape(self) -> None:
        if self.buttons:
            self.buttons = None
        elif self.suggestions:
            self._dismissed = self.draft.text
        elif self.session.is_busy:
            self._do(self.session.cancel())

    def interrupt(self) -> bool:
        """True if there was nothing to interrupt twice in a row, which means to leave."""
        if self.buttons:
            self.buttons = None
        elif self.session.is_busy:
            self._do(self.session.cancel())
        elif self.draft.text:
            self.draft.reset(append_to_history=True)
            self._edited(self.draft)
        elif self.flash == _LEAVE:
            return True
        else:
            self._say(_LEAVE)
        return False

    def toggle_buttons(self) -> None:
        offered = buttons_of(self.session)
        self.buttons = offered if offered.rows and not self.buttons else None
        if not offered.rows:
            self._say("No card or job here has a button.")

    def next_permissions(self) -> None:
        levels = [each.value for each in Permissions]
        level = levels[(levels.index(self.session.permissions) + 1) % len(levels)]
        self._do(self.session.set_permissions(level))
        described = self.session.providers.permissions
        meaning = next((f": {each.description}" for each in described if each.id == level), "")
        self._say(level + meaning + " (from the next turn)" * self.session.is_busy)

    async def _tab_when_current(self, text: str) -> None:
        await self.session.composer.settle()
        if self.draft.text == text:
            self.tab()

    def _take_suggestion(self) -> None:
        taken = self.suggestions[min(self.picked or 0, len(self.suggestions) - 1)]
        self.draft.document = Document(taken.text, taken.cursor)

    def _enter_picks(self) -> bool:
        """It does after a move in the picker, and when only a part of a name is typed."""
        text, suggestions = self.draft.text, self.suggestions
        if not suggestions or self.session.composer.suggested_for != text:
            return False
        is_whole = any(each.text.strip() == text for each in suggestions)
        return self.picked is not None or (text.split() == [text] and not is_whole)

    def _answer(self, asking: Asking, answer: list[str]) -> None:
        if answer:
            asking.answer(answer)
        if asking.is_complete:
            self._do(self._send_answers(asking))

    async def _send_answers(self, asking: Asking) -> None:
        try:
            await self.session.answer(asking.entry_id, asking.answers)
        except Failure:
            self._asking = None  # so that it is asked again
            raise

    def _edited(self, draft: Buffer) -> None:
        self.picked, self.buttons = None, None
        self.session.composer.edit(draft.text, draft.cursor_position)

    def _restore(self, text: str) -> None:
        self.draft.document = Document(f"{text}\n{self.draft.text}" if self.draft.text else text)

    def _say(self, text: str) -> None:
        self._flash = (text, time.monotonic())

    def _do(self, work: Coroutine[Any, Any, None]) -> None:
        async def reported() -> None:
            try:
                await work
            except Failure as failure:
                self.session.transcript.aside(str(failure), "red")
            self._changed()

        self.tasks.start(reported())
