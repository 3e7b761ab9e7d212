"""An ACP prompt as a message for the host."""

import re
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from attrs import frozen

from kanna_ls.cli.client import Json
from kanna_ls.cli.output import Failure

# How editors name lines in a file's URI: `#L10`, `#L10-20` or `#L10:20`.
_LINES = re.compile(r"L(\d+)(?:[-:]L?(\d+))?")


@frozen
class Message:
    text: str
    attachments: list[Json]


def read_prompt(blocks: Sequence[object]) -> Message:
    """A mention stays where it stood in the sentence, as its path or URL."""
    text, attachments = "", list[Json]()
    after_text = False
    for block in blocks:
        match block:
            case {"type": "text", "text": str(words)}:
                text += f"\n{words}" if after_text else words
            case {"type": "image", "mimeType": str(kind), "data": str(data)} | {
                "type": "resource",
                "resource": {"mimeType": str(kind), "blob": str(data)},
            }:
                attachments.append({"mediaType": kind, "data": data})
            case {"type": "resource", "resource": {"uri": str(uri), "text": str(content)}}:
                text = _mention(text, uri)
                attachments.append({"label": _path(uri) or uri, "text": content})
            case {"type": "resource_link", "uri": str(uri)}:
                text = _mention(text, uri)
                attachments += [{"path": path}] if (path := _path(uri)) else []
            case _:
                raise Failure("A prompt can hold only text, images and files.", "invalid")
        after_text = isinstance(block, dict) and block["type"] == "text"
    return Message(text.strip(), attachments)


def _mention(text: str, uri: str) -> str:
    return f"{text}{' ' if text[-1:].isalnum() else ''}{_path(uri) or uri}"


def _path(uri: str) -> str | None:
    if not uri.startswith("file:"):
        return None
    parts = urlsplit(uri)
    lines = _LINES.fullmatch(parts.fragment)
    return unquote(parts.path) + (f":{lines[1]}-{lines[2] or lines[1]}" if lines else "")
