"""Images that are dropped on the terminal, or are on the clipboard."""

import asyncio
import base64
import os
import shlex
import shutil
import subprocess
from urllib.parse import unquote

from kanna_ls.clients.output import ClientError
from kanna_ls.server.wire.chats import Attachment

_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")
# A terminal pastes only text, so an image has to be asked of the desktop.
_CLIPBOARD_READERS = (
    ("wl-paste", "--type", "image/png"),
    ("xclip", "-selection", "clipboard", "-target", "image/png", "-out"),
    ("pngpaste", "-"),
)
_CLIPBOARD_SECONDS = 5


def dropped_images(pasted: str) -> list[Attachment]:
    """The images whose paths a terminal has pasted: bare, quoted for a shell, or as URLs."""
    if not pasted.strip(" \n'\"").lower().endswith(_ENDINGS):
        return []
    try:
        words = [pasted.strip()] if os.path.isfile(pasted.strip()) else shlex.split(pasted)
    except ValueError:
        return []
    paths = [unquote(each[7:]) if each.startswith("file://") else each for each in words]
    return [Attachment(path=each) for each in paths] if all(map(_is_image, paths)) else []


def _is_image(path: str) -> bool:
    return os.path.isabs(path) and path.lower().endswith(_ENDINGS) and os.path.isfile(path)


async def clipboard_image() -> Attachment:
    readers = [words for words in _CLIPBOARD_READERS if shutil.which(words[0])]
    if not readers:
        raise ClientError(
            "Pasting an image needs wl-paste, xclip or pngpaste. Or name it: @shot.png"
        )
    for words in readers:
        if data := await asyncio.to_thread(_output_of, words):
            return Attachment(media_type="image/png", data=base64.b64encode(data).decode())
    raise ClientError("The clipboard holds no image.")


def _output_of(words: tuple[str, ...]) -> bytes:
    try:
        done = subprocess.run(words, input=b"", capture_output=True, timeout=_CLIPBOARD_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ClientError(f"Cannot read the clipboard: {error}") from error
    return b"" if done.returncode else done.stdout
