"""An ACP prompt as a message for the host."""

import re
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from acp import schema
from attrs import frozen

from kanna_ls.clients.client import Json
from kanna_ls.clients.output import ClientError

# How editors name lines in a file's URI: `#L10`, `#L10-20` or `#L10:20`.
_LINES = re.compile(r"L(\d+)(?:[-:]L?(\d+))?")


@frozen
class PromptMessage:
    text: str
    attachments: list[Json]


def read_prompt(blocks: Sequence[object]) -> PromptMessage:
    """Join a prompt's blocks. A mention stays in its sentence, as its path or URL."""
    text, attachments = "", list[Json]()
    after_text = False
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=words):
                text = f"{text}\n{words}" if after_text else _joined(text, words)
            case (
                schema.ImageContentBlock(mime_type=kind, data=data)
                | schema.EmbeddedResourceContentBlock(
                    resource=schema.BlobResourceContents(mime_type=str(kind), blob=data)
                )
            ):
                attachments.append({"mediaType": kind, "data": data})
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as it):
                label = "".join(_file(it.uri) or it.uri)
                text = _joined(text, label)
                attachments.append({"label": label, "text": it.text})
            case schema.ResourceContentBlock(uri=uri):
                text = _joined(text, _mention(uri))
            case _:
                raise ClientError("A prompt can hold only text, images and files.", "invalid")
        after_text = isinstance(block, schema.TextContentBlock)
    return PromptMessage(text.strip(), attachments)


def _joined(before: str, after: str) -> str:
    is_apart = not before or before[-1] in " \n([" or after[:1] in " \n.,;:!?)]"
    return f"{before}{after}" if is_apart else f"{before} {after}"


def _mention(uri: str) -> str:
    """A link as `@path`, which the host attaches if it can, and else leaves as text."""
    if (file := _file(uri)) is None:
        return uri
    path, lines = file
    return f'@"{path}"{lines}' if " " in path else f"@{path}{lines}"


def _file(uri: str) -> tuple[str, str] | None:
    """A file URI's path, and any lines as `:10-20`."""
    if not uri.startswith("file:"):
        return None
    parts = urlsplit(uri)
    lines = _LINES.fullmatch(parts.fragment)
    return unquote(parts.path), f":{lines[1]}-{lines[2] or lines[1]}" if lines else ""
