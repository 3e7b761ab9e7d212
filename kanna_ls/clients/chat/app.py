"""The screen, from the first line to the goodbye."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from prompt_toolkit import ANSI, Application
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    BufferControl,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    VerticalAlign,
    Window,
)
from prompt_toolkit.layout.processors import Processor, Transformation, TransformationInput
from prompt_toolkit.layout.utils import explode_text_fragments
from rich.text import Text

from kanna_ls import __version__
from kanna_ls.clients.chat import cards, panels
from kanna_ls.clients.chat.controls import Controls
from kanna_ls.clients.chat.lines import Lines, ansi, row
from kanna_ls.clients.chat.menus import show_match
from kanna_ls.clients.chat.session import ChatSession
from kanna_ls.clients.display import still_running
from kanna_ls.clients.output import ClientError, command, say, short_path

_DRAFT_LINES = 10
_LAST_SEND_SECONDS = 5


class Underline(Processor):
    """Marks the tokens that the host finds fault with."""

    def __init__(self, controls: Controls) -> None:
        self._controls = controls

    def apply_transformation(self, line: TransformationInput) -> Transformation:
        faults = [each for each in self._controls.session.composer.problems if each.severity <= 2]
        if not faults or self._controls.menu:
            return Transformation(line.fragments)
        offset = line.document.translate_row_col_to_index(line.lineno, 0)
        marked: StyleAndTextTuples = []
        for at, (style, character, *_) in enumerate(explode_text_fragments(line.fragments), offset):
            for each in faults:
                if each.start <= at < each.end:
                    style = "underline ansired" if each.severity == 1 else "underline ansiyellow"
            marked.append((style, character))
        return Transformation(marked)


class Screen:
    def __init__(self, project: str, settings: dict[str, str]) -> None:
        self._controls = Controls(project, settings, lambda: self._app.invalidate())
        self._session = self._controls.session
        self._above: Lines = []
        self._below: Lines = []
        # The item of a question whose text was printed last.
        self._asked: tuple[str, str] | None = None
        self._scrollback = cards.EntryRenderer()
        self._app: Application[None] = Application(
            Layout(self._layout()),
            key_bindings=_bindings(self._controls, self._leave),
            before_render=lambda app: self._prepare(),
            erase_when_done=True,
            min_redraw_interval=0.03,
        )
        # Esc alone must act soon, though it also starts Alt-Enter and the arrow keys.
        self._app.ttimeoutlen, self._app.timeoutlen = 0.05, 0.25
        self._app.renderer.cpr_not_supported_callback = None

    async def run(self, chat_id: str | None, entry_id: str | None) -> None:
        session = self._session
        try:
            await session.start(chat_id)
            if chat_id and entry_id:
                await show_match(session, chat_id, entry_id)
            # Before the application measures the room below the cursor, which it then fills.
            self._print(_greeting(session, self._width) + self._finished())
            for entry in session.transcript.entries.values():
                if entry.kind == "user" and entry.origin in (None, "user"):
                    self._controls.draft.history.append_string(entry.text)
            await self._app.run_async(pre_run=self._begin)
            with suppress(TimeoutError):
                await asyncio.wait_for(session.deliver(), _LAST_SEND_SECONDS)
        finally:
            session.close()
        session.transcript.leave()
        self._print(self._finished())
        say(_goodbye(session))

    def _begin(self) -> None:
        self._app.create_background_task(self._session.listen())
        self._app.create_background_task(self._tick())

    def _leave(self) -> None:
        if not self._app.is_done:
            self._app.exit()

    async def _tick(self) -> None:
        """Redraw now and then, for the spinner and the countdowns."""
        while True:
            spins = self._session.is_busy or self._session.connection_state == "lost"
            await asyncio.sleep(0.125 if spins else 0.5)
            self._app.invalidate()

    @property
    def _width(self) -> int:
        # A full line makes some terminals wrap.
        return self._app.output.get_size().columns - 1

    def _layout(self) -> HSplit:
        def panel(lines: Callable[[], Lines]) -> Window:
            control = FormattedTextControl(lambda: ANSI(ansi(lines())))
            return Window(control, dont_extend_height=True)

        def rule() -> Window:
            return Window(char="─", height=1, style="ansibrightblack")

        draft = Window(
            BufferControl(self._controls.draft, [Underline(self._controls)]),
            height=Dimension(min=1, max=_DRAFT_LINES),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=lambda line, wraps: [
                ("bold ansiblue", "  " if line or wraps else "> ")
            ],
        )
        parts = [panel(lambda: self._above), rule(), draft, rule(), panel(lambda: self._below)]
        return HSplit(parts, align=VerticalAlign.TOP)

    def _prepare(self) -> None:
        if finished := self._finished():
            # Unlike `run_in_terminal`, this keeps the terminal raw, so typing is never echoed.
            self._app.renderer.erase()
            self._print(finished)
        self._below = panels.below(self._controls, self._width)
        draft_lines = min(self._controls.draft.document.line_count, _DRAFT_LINES)
        free = self._app.output.get_size().rows - len(self._below) - draft_lines - 3
        self._above = panels.above(self._controls, self._width, max(free, 1))

    def _finished(self) -> Lines:
        taken = self._session.transcript.take_finished()
        lines = [line for chunk in taken for line in self._scrollback.draw(chunk, self._width)]
        asking = self._controls.asking
        if asking and (asking.entry_id, asking.item.id) != self._asked:
            self._asked = (asking.entry_id, asking.item.id)
            self._app.output.bell()
            lines += panels.question_text(asking, self._width)
            self._scrollback.last = self._session.transcript.entries[asking.entry_id]
        elif asking and lines:
            asking.is_parted = True
        return lines

    def _print(self, lines: Lines) -> None:
        if lines:
            self._app.output.write_raw(ansi(lines).replace("\n", "\r\n") + "\r\n")
            self._app.output.flush()


def _greeting(session: ChatSession, width: int) -> Lines:
    title = f" · {session.chat.title}" if session.chat else ""
    where = f" {__version__} · {short_path(session.project)}{title}"
    if not (session.provider or session.chat):
        known = ", ".join(each.name for each in session.offered.providers)
        raise ClientError(
            f"There is no provider “{session.setting('provider')}”. Choose from {known}."
        )
    if session.provider and session.provider.missing:
        session.transcript.show_local(session.provider.missing, "yellow")
    elif not session.chat:
        session.transcript.show_local(
            "Ask for anything, or try: /cron list new commits spawn @daily permissions=read"
        )
    return [Text(), row(width, ("kanna-ls", "bold"), (where, "dim"))]


def _goodbye(session: ChatSession) -> str:
    parts = [f"Not sent: {each.text}" for each in session.unsent]
    if session.connection_state != "stopped":
        parts.append(still_running(session.jobs_of(session.chat, *session.trail)) or "")
    if chat := session.chat:
        states = {"running": "The turn goes on. ", "waiting": "A question waits for you. "}
        state = states.get(chat.status, "") if session.is_busy else ""
        parts.append(f"{state}Come back with: {command('chat', '--chat', chat.id)}")
    return "".join(f"\n{part}" for part in parts if part)


def _bindings(controls: Controls, leave: Callable[[], None]) -> KeyBindings:
    """The keys, on top of prompt_toolkit's own for editing."""
    keys = KeyBindings()

    def bind(
        sequence: str, act: Callable[[], None], when: Callable[[], bool] = lambda: True
    ) -> None:
        keys.add(*sequence.split(), filter=Condition(when))(lambda event: act())

    def new_line() -> None:
        controls.draft.insert_text("\n")

    def interrupt() -> None:
        if controls.interrupt():
            leave()

    def tick() -> None:
        if asking := controls.choosing:
            controls.press(asking.selected)

    def can_tick() -> bool:
        return bool((asking := controls.choosing) and asking.item.multi_select)

    def numbers_choose() -> bool:
        # An answer in the user's own words may start with a digit, so there Enter must follow.
        asking = controls.choosing
        if controls.menu:
            return not controls.menu.typed
        return bool(asking and not asking.item.free_text)

    bind("enter", controls.enter)
    bind("escape enter", new_line)
    bind("c-j", new_line)
    bind("tab", controls.tab)
    bind("s-tab", controls.next_permissions)
    for key in ("up", "c-p"):
        bind(key, lambda: controls.move(-1))
    for key in ("down", "c-n"):
        bind(key, lambda: controls.move(1))
    bind("space", tick, can_tick)
    bind("c-o", controls.toggle_buttons)
    bind("c-s", controls.steer)
    bind("c-v", controls.paste_image)
    bind("c-g", controls.toggle_chat_menu)
    bind("f2", controls.toggle_tasks)
    bind("c-t", controls.toggle_folded)
    bind("escape", controls.escape)
    bind("c-c", interrupt)
    bind("<sigint>", interrupt)
    bind("c-d", leave, lambda: not controls.draft.text)

    def choose(event: KeyPressEvent) -> None:
        controls.press(int(event.data) - 1)

    for digit in "123456789":
        keys.add(digit, filter=Condition(numbers_choose))(choose)
    keys.add("<bracketed-paste>")(lambda event: controls.paste(event.data))
    keys.add("c-z")(lambda event: event.app.suspend_to_background())
    return keys
