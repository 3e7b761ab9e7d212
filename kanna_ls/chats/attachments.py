"""Files, images and text that go with a message."""

import asyncio
import base64
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve, frozen

from kanna_ls.agents.interface import Attachment, Excerpt, Image, UserPrompt
from kanna_ls.chats.live_turn import LiveTurn
from kanna_ls.model.chat import UserEntry
from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import ATTACHMENT_CHARS, ATTACHMENTS, IMAGE_BYTES, clip, one_line
from kanna_ls.model.workspace import Workspace
from kanna_ls.store.store import Store

FOLDER_NAMES = 500
# How far into a file a range of lines is looked for.
SCANNED_CHARS = 50_000_000

# A path in quotes, or else up to the next space or the next mention.
_MENTION = re.compile(
    r"""(?<![^\s(\["'“‘`,;])@(?:"([^"\n]{1,1000})"([:#]\S{1,22})?|((?:(?![,;]@)\S){1,1000}))"""
)
# What may follow a path in a sentence.
_SENTENCE = re.compile(r"""(?:['’]s)?[.,;:!?)\]'"”’`]*$""")
# Too much like a file's path to be somebody's handle or a package's scope.
_PATHLIKE = re.compile(r"[^@]*\w\.\w{1,5}[:#]L?\d.*|[^@]*/[^@/]*\w\.[a-z]\w{0,4}")
_LINES = re.compile(r"(.+)(?::|#L)(\d{1,9})(?:[-–]L?(\d{1,9}))?", re.DOTALL)
_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


@frozen
class ByPath:
    """A file, an image or a folder. A file's path may end in `:10` or `:10-20`."""

    path: str


# As a client sends it, and once `attach` has read and checked it.
Offered = ByPath | Attachment


def _invalid(message: str) -> UserError:
    return UserError("invalid", message, field="attachments")


def _media_type(data: bytes) -> str | None:
    return next((kind for kind, start in _SIGNATURES.items() if start.match(data)), None)


def _image(label: str, data: bytes) -> Image:
    if len(data) > IMAGE_BYTES:
        message = f"{label} is larger than {IMAGE_BYTES / 1e6:g} MB. Scale it down or crop it."
        raise UserError("tooLarge", message, field="attachments")
    if (media_type := _media_type(data)) is None:
        raise _invalid(f"{label} is no PNG, JPEG, GIF or WebP.")
    return Image(label, media_type, base64.b64encode(data).decode())


def _locate(name: str, folder: Path) -> tuple[Path, range | None] | None:
    """Find the file that a name means, and its lines. One whose own name ends like a range wins."""
    if "\0" in name:
        return None
    if os.path.exists(whole := folder / os.path.expanduser(name)):
        return whole, None
    if (cut := _LINES.fullmatch(name)) and os.path.isfile(
        path := folder / os.path.expanduser(cut[1])
    ):
        first, last = sorted((int(cut[2]), int(cut[3] or cut[2])))
        return path, range(max(first, 1), last + 1)
    return None


def _text(label: str, path: Path, lines: range | None) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(SCANNED_CHARS if lines else ATTACHMENT_CHARS + 1)
    if "\0" in text:
        raise _invalid(f"{label} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image.")
    if lines:
        every = text.removesuffix("\n").split("\n")
        if lines.start > len(every):
            raise _invalid(f"{label} is past the end of the file, which has {len(every):,} lines.")
        text = "\n".join(every[lines.start - 1 : lines.stop - 1])
    if len(text) > ATTACHMENT_CHARS:
        return f"{text[:ATTACHMENT_CHARS]}\n[cut: read the file for the rest]"
    return text


def _read(name: str, path: Path, lines: range | None) -> Attachment:
    label = one_line(name, 300)
    try:
        if path.is_dir():
            names = sorted(each.name + "/" * each.is_dir() for each in os.scandir(path))
            more = [f"[{len(names) - FOLDER_NAMES:,} more]"] if len(names) > FOLDER_NAMES else []
            return Excerpt(label, "\n".join(names[:FOLDER_NAMES] + more))
        if not path.is_file():
            raise _invalid(f"{label} is no regular file.")
        with path.open("rb") as file:
            if _media_type(start := file.read(16)):
                return _image(label, start + file.read(IMAGE_BYTES))
        return Excerpt(label, _text(label, path, lines))
    except OSError as error:
        raise _invalid(f"Cannot read {label}: {error.strerror}.") from None


def _attach(offered: Offered, number: int, folder: Path) -> Attachment:
    match offered:
        case ByPath(name):
            if (found := _locate(name, folder)) is None:
                message = f"There is no file {one_line(name, 300)} on {os.uname().nodename}."
                raise UserError("notFound", message, field="attachments")
            return _read(name, *found)
        case Image(base64=data):
            try:
                decoded = base64.b64decode("".join(data.split()), validate=True)
            except ValueError:
                raise _invalid(f"The data of image {number} is not base64.") from None
            return _image(f"Image {number}", decoded)
        case Excerpt(label, text):
            return Excerpt(one_line(label, 300), clip(text, ATTACHMENT_CHARS))


async def attach(offered: Sequence[Offered], folder: Path) -> list[Attachment]:
    """Read what a client sends beside a message. Raises for the first that cannot be attached."""
    if len(offered) > ATTACHMENTS:
        message = f"A message takes {ATTACHMENTS} attachments, and this has {len(offered):,}."
        raise UserError("tooLarge", message, field="attachments")
    attached = (_attach(each, number, folder) for number, each in enumerate(offered, start=1))
    return await asyncio.to_thread(list, attached) if offered else []


def keep(store: Store, message: UserEntry, attached: Sequence[Attachment]) -> UserEntry:
    """Store what is sent beside a message, and return the message with the labels."""
    for each in attached:
        if isinstance(each, Image):
            store.entries.attach(message.id, each.label, each.media_type, each.base64)
        else:
            store.entries.attach(message.id, each.label, None, each.text)
    return evolve(message, attachments=tuple(each.label for each in attached))


def kept(store: Store, entry_id: str) -> list[Attachment]:
    """Return what was sent beside a message."""
    return [
        Image(label, media_type, content) if media_type else Excerpt(label, content)
        for label, media_type, content in store.entries.attachments(entry_id)
    ]


async def gather(
    store: Store, turn: LiveTurn, workspace: Workspace
) -> tuple[list[Attachment], list[str]]:
    """All that goes with a turn's message, and what could not be attached."""
    attached = kept(store, turn.message.id) if turn.message else []
    work = turn.request.work
    if not (isinstance(work, UserPrompt) and "@" in work.text):
        return attached, []
    named, problems = await asyncio.to_thread(mentioned, work.text, workspace)
    return attached + named, problems


def mentioned(text: str, workspace: Workspace) -> tuple[list[Attachment], list[str]]:
    """What `@path` names in a message, and what went wrong. Any other `@word` is just text."""
    attached: list[Attachment] = []
    problems = []
    names = ((each[3] or each[1] + (each[2] or "")) for each in _MENTION.finditer(text))
    folder = workspace.folder
    for word in dict.fromkeys(itertools.islice(names, 1_000)):
        name = word if _locate(word, folder) else _SENTENCE.sub("", word, count=1)
        if not name.strip("./~"):
            continue
        if (found := _locate(name, folder)) is None:
            if _PATHLIKE.fullmatch(name):
                problems.append(f"There is no file {one_line(name, 300)}.")
            continue
        # We read with the user's rights, and a confined agent may have planted a link.
        if workspace.sandbox and not found[0].resolve().is_relative_to(folder.resolve()):
            problems.append(f"{one_line(name, 300)} is outside the sandbox.")
        elif len(attached) == ATTACHMENTS:
            problems.append(f"A message takes {ATTACHMENTS} files, and this one names more.")
            break
        else:
            try:
                attached.append(_read(name, *found))
            except UserError as error:
                problems.append(error.message)
    return attached, problems
