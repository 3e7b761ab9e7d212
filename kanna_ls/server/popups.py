"""A pop-up goes to one client. With none attached it goes to the desktop, and is kept for later."""

import logging
import sys
from pathlib import Path

from attrs import define
from lsprotocol import types

from kanna_ls.composer.messages import excerpt
from kanna_ls.events import POPUP_RAISED, listens
from kanna_ls.model.errors import UserError
from kanna_ls.model.popup import Popup
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.projects import Projects
from kanna_ls.server.client import Client, Clients
from kanna_ls.server.views.common import actions
from kanna_ls.server.wire import host as wire
from kanna_ls.store.store import Store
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
# The text goes in a variable, so that neither the shell nor AppleScript reads it.
_ON_MACOS = (
    "osascript -e 'on run argv' -e 'display notification (item 1 of argv) with title "
    '"kanna-ls"\' -e \'end run\' -- "$KANNA_TEXT"'
)
_ON_LINUX = 'notify-send --app-name=kanna-ls -- kanna-ls "$KANNA_TEXT"'
# There a notification is markup, and `notify-send` reads backslashes.
_LINUX_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\\": "\\\\"})


def escape_links(text: str) -> str:
    # VS Code makes a link of `[text](command:…)`, and Helix shows one line.
    return excerpt(text, POPUP_CHARS).replace("](", "] (")


def show(client: Client, popup: Popup) -> None:
    level, text = _TYPES[popup.level], escape_links(popup.text_in(client.roots))
    # eglot raises an error on a field that it does not know, and shows nothing.
    message = (
        wire.Popup(level.value, text, popup.chat_id, actions(popup.actions))
        if client.is_native
        else types.ShowMessageParams(level, text)
    )
    client.notify(types.WINDOW_SHOW_MESSAGE, message)


@define(eq=False, repr=False)
class Popups:
    _store: Store
    _projects: Projects
    _processes: ProcessRunner
    _clients: Clients
    _tasks: Tasks

    @listens(POPUP_RAISED)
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
            self._store.popups.keep(popup)
        except UserError as error:
            log.warning("Cannot keep a pop-up: %s", error.message)

    async def _to_desktop(self, popup: Popup) -> None:
        text = escape_links(popup.text_in(()))
        environment = await self._projects.environment(popup.project or "")
        if sys.platform == "darwin":
            script = _ON_MACOS
        else:
            script, text = _ON_LINUX, text.translate(_LINUX_ESCAPES)
        result = await self._processes.run_shell(
            script,
            Workspace(Path("/"), environment | {"KANNA_TEXT": text}),
            timeout=DESKTOP_SECONDS,
        )
        if result.exit_code not in (0, NOT_INSTALLED):
            log.warning("The desktop took no notification: exit code %d", result.exit_code)
