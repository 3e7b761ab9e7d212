"""What each key does, given the draft and whatever is on offer around it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document

from kanna_ls.clients.answers import SETTLE_SECONDS, read_answer
from kanna_ls.clients.chat.cards import is_folded
from kanna_ls.clients.chat.composer import Suggestion
from kanna_ls.clients.chat.images import clipboard_image, dropped_images
from kanna_ls.clients.chat.menus import Menu, OpenQuestion, Row, Step, buttons_of, chat_menu
from kanna_ls.clients.chat.session import ChatSession
from kanna_ls.clients.chat.task_menu import task_menu
from kanna_ls.clients.output import ClientError
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.chats import Attachment, Entry
from kanna_ls.syntax.chat_commands import parse_chat_command
from kanna_ls.syntax.slash import built_in
from kanna_ls.syntax.task_line import is_task
from kanna_ls.tasks import Tasks

_FLASH_SECONDS = 3
_LEAVE = "Press Ctrl-C again, or Ctrl-D, to leave."


class Controls:
    def __init__(self, project: str, settings: dict[str, str], changed: Callable[[], None]) -> None:
        self._changed = changed
        self._asking: OpenQuestion | None = None
        self._flash = ("", 0.0)
        # The draft for which the picker stays shut.
        self._dismissed: str | None = None
        self.tasks = Tasks()
        self.session = ChatSession(project, settings, changed, self._prefill)
        self.draft = Buffer(
            multiline=True, on_text_changed=self._edited, on_cursor_position_changed=self._edited
        )
        self.attachments: list[Attachment] = []
        self.menu: Menu | None = None
        # The draft, while a menu has borrowed its place.
        self._put_aside: Document | None = None
        # The draft and its place in the history, while an earlier message is shown.
        self._left_behind: tuple[str, int] | None = None
        # None until the user moves in the picker: till then Enter sends.
        self.picked: int | None = None

    @property
    def asking(self) -> OpenQuestion | None:
        entries = (chunk.entry for chunk in self.session.transcript.live())
        entry = next((each for each in entries if each.question), None)
        if not (entry and entry.question and self.session.connection_state == "up"):
            self._asking = None
            return None
        if not self._asking or self._asking.entry_id != entry.id:
            self._asking = OpenQuestion(entry.id, entry.question)
            if entry.question.type != "choice":
                self._let_settle(self._asking)
        self._asking.has_keys |= not self.draft.text
        return None if self._asking.is_complete else self._asking

    @property
    def choosing(self) -> OpenQuestion | None:
        """The question, while the keys move among its choices."""
        return None if self.draft.text or self.menu else self.asking

    @property
    def draft_answers(self) -> bool:
        """Whether the draft is an answer in the user's own words. A command still acts at once."""
        asking = self.asking
        is_open = asking is not None and asking.has_keys and asking.item.free_text
        text = self.draft.text
        acts_at_once = built_in(text) == "cron" or is_task(text) or parse_chat_command(text)
        return is_open and not self.menu and not acts_at_once

    @property
    def fixes(self) -> list[Suggestion]:
        offered = (fix for problem in self.session.composer.problems for fix in problem.fixes)
        return list({fix.text: fix for fix in offered}.values())

    @property
    def suggestions(self) -> list[Suggestion]:
        """The completions or, where there are several fixes to choose from, those."""
        composer, fixes = self.session.composer, self.fixes
        if self.draft.text == self._dismissed:
            return []
        must_fix = any(each.fixes and each.severity == 1 for each in composer.problems)
        if composer.suggestions and not must_fix:
            return composer.suggestions
        return fixes if len(fixes) > 1 else []

    @property
    def rows(self) -> list[Row]:
        return self.menu.shown(self.draft.text) if self.menu else []

    @property
    def flash(self) -> str:
        text, since = self._flash
        return text if time.monotonic() - since < _FLASH_SECONDS else ""

    def move(self, step: int) -> None:
        if self.menu:
            self.menu.selected = (self.menu.selected + step) % max(len(self.rows), 1)
        elif (asking := self.choosing) and asking.item.choices:
            asking.selected = (asking.selected + step) % len(asking.item.choices)
        elif self.suggestions:
            self.picked = ((self.picked or 0) + step) % len(self.suggestions)
        else:
            before = self.draft.text
            left = self._left_behind or (before, self.draft.working_index)
            (self.draft.auto_down if step > 0 else self.draft.auto_up)()
            self._left_behind = None if self.draft.working_index == left[1] else left
            if self.draft.text != before:
                self._dismissed = self.draft.text

    def enter(self) -> None:
        text, asking = self.draft.text, self.asking
        if self.menu:
            self._enter_in(self.menu)
            return
        if self.draft.document.text_before_cursor.endswith("\\"):
            self.draft.delete_before_cursor()
            self.draft.insert_text("\n")
        elif asking and not text:
            self._answer(asking, asking.chosen())
        elif asking and text.isspace():
            self.draft.text = ""  # It is no answer, and keeps the keys from the choices unseen.
        elif asking and self.draft_answers:
            self._answer(asking, read_answer(asking.item, text))
            self._clear_draft()
        elif self._enter_picks():
            self._take_suggestion()
        else:
            self._send(steer=False)
        self._edited(self.draft)

    def steer(self) -> None:
        if not self.menu:
            self._send(steer=True)

    def paste(self, text: str) -> None:
        if not self.menu and (images := dropped_images(text)):
            self.attachments += images
        else:
            self.draft.insert_text(text.replace("\r\n", "\n").replace("\r", "\n"))

    def paste_image(self) -> None:
        async def attach() -> None:
            self.attachments.append(await clipboard_image())

        self._do(attach())

    def tab(self) -> None:
        if self.menu:
            return
        if self.draft.text and not self.session.composer.is_current:
            self._do(self._tab_when_current(self.draft.text))
        elif self.suggestions:
            self._take_suggestion()
        elif fixes := self.fixes:
            self._take(fixes[0])
        elif (asking := self.asking) and asking.question.type == "approval":
            self._ask_why_not(asking)

    def _ask_why_not(self, asking: OpenQuestion) -> None:
        """Offer to deny with a reason, which starts as the draft."""
        draft = self.draft.document

        async def deny(reason: str) -> None:
            if draft.text and self.draft.text == draft.text:
                self._clear_draft()
            await self.session.answer(asking.entry_id, {asking.item.id: ["Deny"]}, reason)

        self._open_menu(Menu("Deny, and tell the agent why", typed=deny))
        self.draft.document = draft

    def press(self, index: int) -> None:
        """Choose by position, in the menu or among the answers."""
        if index < len(rows := self.rows):
            self._close_menu()
            self._do(rows[index].act())
        elif (asking := self.choosing) and index < len(asking.item.choices):
            asking.selected = index
            if asking.item.multi_select:
                asking.ticked ^= {index}
            else:
                self._answer(asking, asking.chosen())

    def escape(self) -> None:
        if self.menu:
            self._close_menu()
        elif self.suggestions:
            self._dismissed = self.draft.text
        elif self.session.is_busy:
            self._do(self.session.cancel())

    def interrupt(self) -> bool:
        """Handle Ctrl-C. True if there was nothing to interrupt twice, which means to leave."""
        if self.menu:
            self._close_menu()
        elif self.session.is_busy:
            self._do(self.session.cancel())
        elif self.attachments:
            self.attachments.pop()
        elif self.draft.text:
            self._clear_draft()
        elif self.flash == _LEAVE:
            return True
        else:
            self._say(_LEAVE)
        return False

    def toggle_buttons(self) -> None:
        self._toggle(buttons_of(self.session), "No card or job here has a button.")

    def toggle_chat_menu(self) -> None:
        menu = chat_menu(self.session)
        menu.rows.append(Row("Tasks", "of this project", partial(task_menu, self.session)))
        self._toggle(menu)

    def toggle_tasks(self) -> None:
        if self.menu:
            self._close_menu()
        else:
            self._do(task_menu(self.session))

    def toggle_folded(self) -> None:
        async def unfold(entry: Entry) -> None:
            self.session.transcript.reprint(entry, whole=True)

        rows = [
            Row(
                one_line(entry.tool.title if entry.tool else entry.text), "", partial(unfold, entry)
            )
            for entry in reversed(self.session.transcript.entries.values())
            if is_folded(entry)
        ]
        self._toggle(Menu("Show in full", rows), "Nothing here is folded.")

    def next_permissions(self) -> None:
        levels = self.session.offered.permissions
        now = [each.id for each in levels].index(self.session.setting("permissions"))
        level = levels[(now + 1) % len(levels)]
        self._do(self.session.change_setting("permissions", level.id))
        self._say(f"{level.id}: {level.description}")

    async def _tab_when_current(self, text: str) -> None:
        await self.session.composer.settle()
        if self.draft.text == text:
            self.tab()

    def _send(self, *, steer: bool) -> None:
        if (text := self.draft.text).strip() or self.attachments:
            self._clear_draft()
            self.session.write(text, tuple(self.attachments), steer=steer)
            self.attachments = []
            self._do(self.session.deliver())

    def _clear_draft(self) -> None:
        """Move the draft into the history, and bring back one that was left for a message there."""
        left, self._left_behind = self._left_behind, None
        self.draft.reset(Document(left[0] if left else ""), append_to_history=True)
        self._edited(self.draft)

    def _toggle(self, menu: Menu, if_empty: str = "") -> None:
        if self.menu:
            self._close_menu()
        elif menu.rows:
            self._open_menu(menu)
        else:
            self._say(if_empty)

    def _open_menu(self, menu: Menu) -> None:
        self._close_menu()
        self.menu = menu
        if menu.typed:
            self._put_aside, self.draft.document = self.draft.document, Document()

    def _close_menu(self) -> None:
        self.menu = None
        if (draft := self._put_aside) is not None:
            self._put_aside, self.draft.document = None, draft

    def _enter_in(self, menu: Menu) -> None:
        if self.rows:
            self.press(menu.selected)
        elif menu.typed and (text := self.draft.text.strip()):
            self._close_menu()
            self._do(self._keeping(text, menu.typed(text)))

    async def _keeping(self, text: str, work: Step) -> Menu | None:
        """Put what was typed for `work` into the draft, if that fails."""
        try:
            return await work
        except ClientError:
            self._prefill(text)
            raise

    def _take_suggestion(self) -> None:
        self._take(self.suggestions[min(self.picked or 0, len(self.suggestions) - 1)])

    def _take(self, taken: Suggestion) -> None:
        if taken in self.fixes:
            self._dismissed = taken.text
        self.draft.document = Document(taken.text, taken.cursor)

    def _enter_picks(self) -> bool:
        """Whether Enter takes a suggestion: after a move in the picker, or on part of a name."""
        text, suggestions = self.draft.text, self.suggestions
        if not suggestions or self.session.composer.suggested_for != text:
            return False
        is_whole = any(each.text.strip() == text for each in suggestions)
        return self.picked is not None or (text.split() == [text] and not is_whole)

    def _let_settle(self, asking: OpenQuestion) -> None:
        asking.settles_at = time.monotonic() + SETTLE_SECONDS
        asyncio.get_running_loop().call_later(SETTLE_SECONDS, self._changed)

    def _answer(self, asking: OpenQuestion, answer: list[str]) -> None:
        if not asking.is_settled:
            # Anew, so that a key which is held down never answers.
            asking.selected = 0
            self._let_settle(asking)
            return
        if answer:
            asking.answer(answer)
        if asking.is_complete:
            self._do(self._send_answers(asking))

    async def _send_answers(self, asking: OpenQuestion) -> None:
        try:
            await self.session.answer(asking.entry_id, asking.answers)
        except ClientError:
            self._asking = None  # so that it is asked again
            raise

    def _edited(self, draft: Buffer) -> None:
        if self.menu and self.menu.typed:
            self.menu.selected = 0
            return
        self.picked, self.menu = None, None
        self.session.composer.edit(draft.text, draft.cursor_position)

    def _prefill(self, text: str, attachments: Sequence[Attachment] = ()) -> None:
        self._close_menu()
        self.attachments[:0] = attachments
        self.draft.document = Document(f"{text}\n{self.draft.text}" if self.draft.text else text)

    def _say(self, text: str) -> None:
        self._flash = (text, time.monotonic())

    def _do(self, work: Step) -> None:
        async def reported() -> None:
            try:
                if menu := await work:
                    self._open_menu(menu)
            except ClientError as failure:
                self.session.transcript.show_local(str(failure), "red")
            self._changed()

        self.tasks.start(reported())
