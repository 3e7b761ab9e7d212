"""A pop-up goes to one client. With none attached it goes to the desktop, and is kept for later."""

import html
import logging
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from lsprotocol import types

from kanna_ls.events import PopupRaised
from kanna_ls.model.errors import Refusal
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Popup
from kanna_ls.server import views
from kanna_ls.server.client import Client
from kanna_ls.server.core import Core
from kanna_ls.server.wire import results
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

POPUP_CHARS = 600
DESKTOP_SECONDS = 10
NOT_INSTALLED = 127
_TYPES = {
    "error": types.MessageType.Error,
    "warning": types.MessageType.Warning,
    "info": types.MessageType.Info,
}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# The text goes in a variable, so that neither the shell nor AppleScript reads it.
_ON_MACOS = (
    "osascript -e 'on run words' -e 'display notification (item 1 of words) with title "
    '"kanna-ls"\' -e \'end run\' -- "$KANNA_TEXT"'
)
_ON_LINUX = 'notify-send --app-name=kanna-ls -- kanna-ls "$KANNA_TEXT"'


def inert(text: str) -> str:
    # VS Code makes a link of `[text](command:…)`, and Helix shows one line.
    return _CONTROL.sub("�", one_line(text, POPUP_CHARS)).replace("](", "] (")


def show(client: Client, popup: Popup) -> None:
    level, text = _TYPES[popup.level], inert(popup.text)
    # eglot raises an error on a field that it does not know, and shows nothing.
    message = (
        results.Popup(level.value, text, popup.chat_id, views.actions(popup.actions))
        if client.is_native
        else types.ShowMessageParams(level, text)
    )
    client.notify(types.WINDOW_SHOW_MESSAGE, message)


def show_kept(client: Client) -> None:
    if client.shows_popups:
        for popup in client.core.store.popups.take():
            show(client, popup)


class Popups:
    def __init__(self, core: Core, clients: Sequence[Client]) -> None:
        self._core = core
        self._clients = clients
        self._tasks = Tasks()
        core.events.on(PopupRaised, lambda event: self._route(event.popup))

    def _route(self, popup: Popup) -> None:
        def nearness(client: Client) -> tuple[bool, bool, bool]:
            is_projects = popup.project is not None and client.works_in(popup.project)
            return (
                is_projects and bool(client.roots),
                popup.chat_id in client.open_chats,
                is_projects,
            )

        # Of equals, the one that connected last.
        if attached := [client for client in reversed(self._clients) if client.shows_popups]:
            show(max(attached, key=nearness), popup)
            return
        self._tasks.start(self._to_desktop(popup))
        try:
            self._core.store.popups.keep(popup)
        except Refusal as refusal:
            log.warning("Cannot keep a pop-up: %s", refusal.message)

    async def _to_desktop(self, popup: Popup) -> None:
        projects, text = self._core.services.projects, inert(popup.text)
        environment = await projects.environment(popup.project or "")
        if sys.platform == "darwin":
            script = _ON_MACOS
        else:
            script, text = _ON_LINUX, html.escape(text, quote=False).replace("\\", "\\\\")
        result = await self._core.machinery.children.run_shell(
            script,
            folder=Path("/"),
            environment=environment | {"KANNA_TEXT": text},
            timeout=DESKTOP_SECONDS,
        )
        if result.exit_code not in (0, NOT_INSTALLED):
            log.warning("The desktop took no notification: exit code %d", result.exit_code)

    async def close(self) -> None:
        await self._tasks.cancel()
