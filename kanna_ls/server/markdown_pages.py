"""Showing a page to a plain LSP editor, as a Markdown file."""

import asyncio
import hashlib
import re
import shutil
from pathlib import Path

from lsprotocol import types

from kanna_ls import paths
from kanna_ls.model.errors import UserError
from kanna_ls.model.popup import Popup
from kanna_ls.server import popups
from kanna_ls.server.client import Client

_SHOWS = "window.show_document.support"


async def show_page(client: Client, title: str, text: str, suffix: str = ".md") -> None:
    try:
        path = await asyncio.to_thread(_write_page, title, text, suffix)
    except OSError as error:
        raise UserError("storage", f"Cannot write the page: {error}") from error
    # Not awaited: an editor may hold the request until this command has been answered.
    client.tasks.start(_open(client, path))


async def _open(client: Client, path: Path) -> None:
    has_declined = client.can("window.show_document") and not client.can(_SHOWS)
    # Helix shows documents, and does not declare it.
    cannot = has_declined or (client.lacks(_SHOWS) and client.editor_name != "helix")
    wish = types.ShowDocumentParams(uri=path.as_uri(), take_focus=True)
    answer = None if cannot else await client.ask(types.WINDOW_SHOW_DOCUMENT, wish)
    if not (answer and answer.get("success")):
        popups.show(client, Popup("info", f"Open {path}"))


def _folder() -> Path:
    return Path(paths.state_folder(), "pages")


def _write_page(title: str, text: str, suffix: str) -> Path:
    # Each version has a path of its own, since not every editor reloads a file that it has open.
    data = text.encode()
    name = re.sub(r"\W+", "-", title[:40]).strip("-") or "chat"
    path = _folder() / hashlib.sha256(data).hexdigest()[:8] / f"{name}{suffix}"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def discard_pages() -> None:
    shutil.rmtree(_folder(), ignore_errors=True)
